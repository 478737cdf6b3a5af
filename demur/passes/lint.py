"""The free stage: faults that need no model to see."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from demur.changes.model import FileChange, Line
from demur.changes.roles import CODE_SUFFIXES, role, suffix
from demur.changes.scope import CREDENTIAL_FILE, IGNORED
from demur.changes.secrets import secrets_in
from demur.findings import LINT
from demur.passes.case import Case
from demur.passes.locate import MAX_QUOTE_CHARS
from demur.records import SEVERITIES, Finding, Severity

MAX_FINDINGS = 100

_CONFLICT = re.compile(r"(<{7}|>{7})( |$)")
_DIRECTION = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Fault(NamedTuple):
    path: str
    line: int
    severity: Severity
    title: str
    detail: str


def lint(case: Case) -> None:
    """Add what the diff shows now, and close what it no longer shows."""
    scope, read = case.assignment.scope, case.locator.files
    faults = [
        fault
        for file, masked in zip(case.assignment.diff.files, case.change.diff.files, strict=False)
        if not masked.unread and scope.cause(file.path) not in (IGNORED, "vendored")
        for fault in _faults(file, holds_secrets=masked.hunks != file.hunks)
    ]
    earlier = [each for each in case.findings.all() if each.lens == LINT]
    unmatched = {each.id: each for each in earlier}
    by_place = {(each.path, each.start_line, each.title): each for each in earlier}
    shown = 0
    for fault in sorted(faults, key=lambda fault: SEVERITIES.index(fault.severity)):
        known = by_place.get((fault.path, fault.line, fault.title)) or next(
            (
                x
                for x in unmatched.values()
                if (x.path, x.title, x.anchored) == (fault.path, fault.title, False)
            ),
            None,
        )
        if known:
            unmatched.pop(known.id, None)
        if known and known.status == "dismissed":
            case.findings.update(known.id, start_line=fault.line, end_line=fault.line)
        elif known or shown < MAX_FINDINGS:
            _record(case, fault, known)
            shown += 1
        else:
            case.journal.note(f"the free stage lists only its first {MAX_FINDINGS} findings")
    for gone in unmatched.values():
        file = read.get(gone.path)
        looked = not (file.unread if file else case.change.diff.unlisted)
        if gone.status == "open" and looked:
            case.findings.update(gone.id, status="fixed")


def _record(case: Case, fault: Fault, known: Finding | None) -> None:
    is_credential_file = case.assignment.scope.cause(fault.path) == CREDENTIAL_FILE
    masked = () if is_credential_file else _added(case.locator.files[fault.path])
    quote = next((line.text for line in masked if line.new == fault.line), "")[:MAX_QUOTE_CHARS]
    place = {"start_line": fault.line, "end_line": fault.line, "quote": quote, "anchored": True}
    if known:
        case.findings.update(known.id, status="open", severity=fault.severity, **place)
    else:
        case.findings.add(
            Finding.model_validate({"id": "", "lens": LINT, **fault._asdict(), **place})
        )


def _faults(file: FileChange, holds_secrets: bool) -> Iterator[Fault]:
    path, added = file.path, list(_added(file))
    # Tests and translations hold such things on purpose often enough not to stop a merge.
    kind = role(path)
    if line := next((line for line in added if _CONFLICT.match(line.text)), None):
        on_purpose = kind == "test" and suffix(path) not in CODE_SUFFIXES
        detail = "A merge was left unfinished: choose a side and delete the markers."
        yield Fault(
            path, line.new, "warning" if on_purpose else "blocker", "Conflict marker", detail
        )
    if line := next((line for line in added if _DIRECTION.search(line.text)), None):
        detail = (
            "It can make code read differently from how it runs. Remove it, or write it as an "
            "escape sequence."
        )
        severity: Severity = "warning" if kind in ("docs", "data") else "blocker"
        yield Fault(path, line.new, severity, "Invisible direction-changing character", detail)
    for secret in secrets_in(file) if holds_secrets else ():
        detail = (
            "It stays in the history even if it is removed: revoke it, then load it at run time."
        )
        severity = "blocker" if secret.certain else "warning"
        yield Fault(
            path, secret.line.new, severity, f"Committed credential ({secret.kind})", detail
        )


def _added(file: FileChange) -> Iterator[Line]:
    return (line for hunk in file.hunks for line in hunk.lines if line.sign == "+")
