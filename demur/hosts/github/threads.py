"""Inline comments: one thread for each finding, kept in step with it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from demur.errors import HostError, Refused
from demur.hosts.github.api import Api, Json
from demur.hosts.github.conversation import Conversation, Thread
from demur.records import Finding
from demur.report.markdown import inline_body
from demur.report.model import Report

MAX_EDITS = 30  # a run; GitHub allows a token 80 writes a minute
_TAG = re.compile(r"<!-- demur-finding (\w+) (\w+) (\w+) -->")


def by_finding(threads: Iterable[Thread]) -> dict[str, Thread]:
    return {tag[1]: thread for thread in threads if (tag := _TAG.match(thread.first.body))}


def new_comment(report: Report, finding: Finding) -> Json:
    comment = {"path": finding.path, "line": finding.end_line, "side": finding.side}
    if finding.start_line < finding.end_line:
        comment |= {"start_line": finding.start_line, "start_side": finding.side}
    return comment | {"body": _body(report, finding, "new")}


async def update_threads(
    conversation: Conversation, threads: dict[str, Thread], report: Report
) -> None:
    """A failure here is made good by the next run, and the review itself is already right."""
    findings = [each for each in (*report.findings, *report.closed) if each.id in threads]
    behind = [each for each in findings if _is_behind(threads[each.id], each)]
    for finding in behind[:MAX_EDITS]:
        thread = threads[finding.id]
        still_new = finding.status == "open" and _state(thread)[0] == "new"
        body = _body(
            report, finding.changed(replacement=""), "new" if still_new else finding.status
        )
        with suppress(HostError):
            await conversation.edit_inline(thread.first, body)
            if finding.status != "open" and thread.can_resolve and not thread.resolved:
                await conversation.resolve(thread)


async def dismissals(api: Api, threads: dict[str, Thread]) -> dict[str, str]:
    """Findings whose thread someone with write access resolved. One resolved as fixed is not."""
    resolvers = {
        finding: thread.resolved_by
        for finding, thread in threads.items()
        if thread.resolved and thread.resolved_by and _state(thread)[0] == "new"
    }
    writers = {login for login in sorted(set(resolvers.values())) if await can_write(api, login)}
    return {finding: login for finding, login in resolvers.items() if login in writers}


async def can_write(api: Api, login: str) -> bool:
    try:
        answer = await api.get(f"collaborators/{quote(login, safe='')}/permission")
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return False
    return answer["permission"] in ("admin", "write")


def _state(thread: Thread) -> tuple[str, ...]:
    tag = _TAG.match(thread.first.body)
    return tag.groups()[1:] if tag else ()


def _is_behind(thread: Thread, finding: Finding) -> bool:
    status, severity = _state(thread)
    return ("open" if status == "new" else status, severity) != (finding.status, finding.severity)


def _body(report: Report, finding: Finding, state: str) -> str:
    tag = f"<!-- demur-finding {finding.id} {state} {finding.severity} -->"
    return f"{tag}\n{inline_body(report, finding)}"
