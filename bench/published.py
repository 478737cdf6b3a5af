"""Where each tool's published findings point, read back from the pull request."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from tests.support.github import Pull, Review, Thread

MARGIN = 3
DEMUR_ENTRY = re.compile(
    r"^- \S+ \*\*.*\*\* in \[?`+ ?(.+?):(\d+) ?`+.*?`(\w+)`</sub>.*", re.MULTILINE
)
# PR-Agent links each review issue and each code suggestion to its lines.
PR_AGENT_LINK = re.compile(r"#diff-([0-9a-f]{64})R(\d+)(?:-R(\d+))?")
PR_AGENT_ENTRY = re.compile(
    r"(?=<details><summary>(?!Suggestion importance))|(?<!<summary>)(?=<a href)"
)
MARKUP = re.compile(r"```.*?```|<[^<>]*>|\(http[^)]*\)|&nbsp;", re.DOTALL)

Finding = dict[str, Any]


def overlaps(finding: Finding, defect: Finding) -> bool:
    return (
        finding["path"] == defect["path"]
        and finding["start_line"] <= defect["end_line"] + MARGIN
        and finding["end_line"] >= defect["start_line"] - MARGIN
    )


def demur_entries(review: Review) -> list[re.Match[str]]:
    entries = list(DEMUR_ENTRY.finditer(review.body))
    has_open_thread = any("/demur dismiss" in comment.body for comment in review.comments)
    if review.body and has_open_thread and not entries:
        raise ValueError("the review lists its findings in a form that DEMUR_ENTRY does not read")
    return entries


def demur_findings(pull: Pull) -> Iterator[Finding]:
    """The review lists them all. Those that also have a thread take its range and its text."""
    for entry in demur_entries([review for review in pull.reviews if review.body][-1]):
        thread = next((x for x in pull.threads if f"dismiss {entry[3]}" in x.body), None)
        if thread:
            yield _finding(thread.path, *_head_side(thread), thread.body)
        else:
            yield _finding(entry[1], int(entry[2]), int(entry[2]), entry[0])


def pr_agent_findings(pull: Pull) -> Iterator[Finding]:
    paths = {hashlib.sha256(path.encode()).hexdigest(): path for path in pull.diff().files}
    for comment in pull.comments:
        for entry in PR_AGENT_ENTRY.split(comment.body):
            if link := PR_AGENT_LINK.search(entry):
                path = paths.get(link[1], "(a file outside the diff)")
                yield _finding(path, int(link[2]), int(link[3] or link[2]), entry)


def _head_side(thread: Thread) -> tuple[int, int]:
    """A finding on removed lines stands where they were."""
    if thread.side == "RIGHT":
        return thread.start_line or thread.line, thread.line
    rows = thread.pull.diff().files[thread.path].rows.values()
    before = [row.new for row in rows if row.new and row.position < thread.position]
    line = max(before, default=0) + 1
    return line, line


def _finding(path: str, start: int, end: int, text: str) -> Finding:
    plain = " ".join(MARKUP.sub(" ", text).split())
    return {"path": path, "start_line": start, "end_line": end, "text": plain}
