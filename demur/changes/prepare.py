"""From a diff to the masked, ranked units that are reviewed, and the names of what is not."""

from dataclasses import replace

from demur.changes.clusters import by_risk
from demur.changes.limits import MAX_FILES, MAX_LINE_CHARS, Allowance
from demur.changes.model import Change, Diff, FileChange, Hunk, Omission, Unit
from demur.changes.risk import assessed
from demur.changes.roles import CODE_SUFFIXES, SENSITIVE_ROLES, role, suffix
from demur.changes.scope import CREDENTIAL_FILE, Scope
from demur.changes.secrets import mask, mask_heading
from demur.changes.units import split, told_apart

__all__ = ["prepare", "role"]


def prepare(diff: Diff, scope: Scope) -> Change:
    files: list[FileChange] = []
    units: list[Unit] = []
    out_of_scope: list[Omission] = []
    unread: list[Omission] = []
    allowance = Allowance()
    for file in diff.files[:MAX_FILES]:
        changed = file.added + file.deleted
        cause = scope.file_cause(file)
        file = replace(file, hunks=()) if cause == CREDENTIAL_FILE else _limited(file, allowance)
        masked = replace(file, hunks=tuple(map(_masked, file.hunks)))
        files.append(masked)
        if not (changed or file.binary or file.unread):
            continue
        if cause == CREDENTIAL_FILE and scope.cause(file.old_path) is None:
            unread.append(Omission(file.path, "renamed to a credential file", changed))
        elif cause:
            out_of_scope.append(Omission(file.path, cause, changed))
        elif file.binary and _should_be_text(file):
            unread.append(Omission(file.path, "source file that git takes for binary", changed))
        elif file.binary:
            out_of_scope.append(Omission(file.path, "binary", changed))
        else:
            own = list(split(file, masked))
            units += own
            missing = changed - sum(unit.changed for unit in own)
            if missing > 0 or file.unread:
                unread.append(Omission(file.path, file.unread or _why_missing(file), missing))
    return Change(
        Diff(tuple(files), diff.unlisted + len(diff.files[MAX_FILES:])),
        tuple(sorted(assessed(list(told_apart(units))), key=by_risk)),
        tuple(out_of_scope),
        tuple(unread),
    )


def _limited(file: FileChange, allowance: Allowance) -> FileChange:
    lengths = [len(line.text) for hunk in file.hunks for line in hunk.lines]
    cause = allowance.take(sum(lengths), len(lengths))
    return replace(file, hunks=(), unread=cause) if cause else file


def _masked(hunk: Hunk) -> Hunk:
    text = "\n".join([line.text for line in hunk.lines])
    lines = hunk.lines
    if (masked := mask(text)) != text:
        rows = zip(lines, masked.split("\n"), strict=True)
        lines = tuple(line._replace(text=row) for line, row in rows)
    return Hunk(mask_heading(hunk.heading), lines)


def _why_missing(file: FileChange) -> str:
    if any(len(line.text) > MAX_LINE_CHARS for hunk in file.hunks for line in hunk.lines):
        return f"line longer than {MAX_LINE_CHARS:,} characters"
    return "the diff lacks its changed lines"


def _should_be_text(file: FileChange) -> bool:
    """One NUL byte makes git call a file binary, and most interpreters still run it."""
    is_code = suffix(file.path) in CODE_SUFFIXES or role(file.path) in SENSITIVE_ROLES
    return is_code and file.status != "deleted"
