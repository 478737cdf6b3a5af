"""Mine labelled changes from git history, as JSON lines for risk.py.

A fix that names an earlier commit or pull request as its cause labels the lines of that change
which it rewrote, as `git blame` finds them. With `--unnamed`, the cause is instead the one recent
commit that wrote all the lines that a small fix rewrote: many more cases, less surely labelled.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from demur.changes.roles import is_source_code

CAUSE = re.compile(
    r"(?:regress\w+|introduced|broken?|caused by|bug (?:in|from))\b[^.]{0,40}?"
    r"(?:\b(?P<commit>[0-9a-f]{7,40})\b|(?:#|/pull/)(?P<pull>\d+))",
    re.IGNORECASE,
)
NO_DEFECT = re.compile(r"revert|typo|doc|test|warning|comment|build|compil|lint", re.IGNORECASE)
FILES, LINES = range(3, 61), range(30, 3001)
MAX_FIX_LINES = 60
FIX = re.compile(r"\bfix|regression|crash|\bleak", re.IGNORECASE)
NO_LOGIC = re.compile(r"\bci\b|chore|style|format|clippy|spell|flak|\btyp", re.IGNORECASE)
MAX_UNNAMED_FIX_LINES = 20
RECENT_COMMITS = 300
UNNAMED_FIXES = 70


def git(clone: Path, *arguments: str) -> str:
    command = ["git", "-C", str(clone), *arguments]
    return subprocess.run(command, capture_output=True).stdout.decode(errors="replace")


def named_fixes(clone: Path) -> Iterator[tuple[str, str]]:
    """Each fix with the commit that it blames."""
    log = git(clone, "log", "--no-merges", "--format=%H %B%x00").split("\0")
    messages = {entry.strip()[:40]: entry.strip()[41:] for entry in log}
    by_prefix = {commit[:7]: commit for commit in messages}
    by_pull = {
        found[1] or found[2]: commit
        for commit, message in messages.items()
        if (found := re.search(r"\A.*\(#(\d+)\)$|^Closes #(\d+)$", message, re.MULTILINE))
    }
    for commit, message in messages.items():
        if NO_DEFECT.search(message.partition("\n")[0]) or not (found := CAUSE.search(message)):
            continue
        cause = by_pull.get(found["pull"]) or by_prefix.get((found["commit"] or "")[:7])
        if cause and cause != commit:
            yield commit, cause


def sizes(clone: Path, commit: str) -> dict[str, int]:
    rows = git(clone, "diff", "--numstat", f"{commit}^", commit).splitlines()
    counts = (row.split("\t") for row in rows if not row.startswith("-"))
    return {path: int(added) + int(deleted) for added, deleted, path in counts}


def source_sizes(clone: Path, commit: str) -> dict[str, int]:
    return {path: size for path, size in sizes(clone, commit).items() if is_source_code(path)}


def is_sizeable(changed: dict[str, int]) -> bool:
    return len(changed) in FILES and sum(changed.values()) in LINES


def unnamed_fixes(clone: Path) -> Iterator[tuple[str, str]]:
    """Newest first, each small fix with the recent commit that wrote what it rewrote."""
    for entry in git(clone, "log", "--no-merges", "-6000", "--format=%H %s").split("\n"):
        fix, _, subject = entry.partition(" ")
        if not FIX.search(subject) or NO_DEFECT.search(subject) or NO_LOGIC.search(subject):
            continue
        fixed = source_sizes(clone, fix)
        if len(fixed) != 1 or sum(fixed.values()) > MAX_UNNAMED_FIX_LINES:
            continue
        causes = {cause for cause, _ in blamed(clone, fix, f"{fix}~{RECENT_COMMITS}", *fixed)}
        if len(causes) == 1 and (cause := causes.pop()) and is_sizeable(sizes(clone, cause)):
            yield fix, cause


def blamed(clone: Path, fix: str, since: str, path: str) -> list[tuple[str, int]]:
    """The commit and line that each rewritten line came from. Older commits are left blank."""
    patch = git(clone, "diff", "-w", "-U0", f"{fix}^", fix, "--", path)
    removed = re.findall(r"^@@ -(\d+)(?:,(\d+))? ", patch, re.MULTILINE)
    ranges = [f"-L{start},+{count or 1}" for start, count in removed if count != "0"]
    if not ranges:
        return []
    blame = git(clone, "blame", "--line-porcelain", *ranges, f"{since}..{fix}^", "--", path)
    rows = re.findall(r"^([0-9a-f]{40}) (\d+) .*\n((?:[^\t].*\n)*)\t(.*)", blame, re.MULTILINE)
    return sorted(
        ("" if "\nboundary\n" in facts else commit, int(line))
        for commit, line, facts, text in rows
        if not re.match(r"\s*(//|/?\*|# |$)", text)
    )


def cases(name: str, clone: Path, fixes: Iterable[tuple[str, str]]) -> Iterator[dict[str, object]]:
    defects: dict[str, set[tuple[str, int, int]]] = defaultdict(set)
    for fix, cause in fixes:
        changed, fixed = sizes(clone, cause), source_sizes(clone, fix)
        if not is_sizeable(changed) or sum(fixed.values()) > MAX_FIX_LINES:
            continue
        found: list[tuple[str, int, int]] = []
        for path in sorted(fixed.keys() & changed.keys()):
            for line in (n for by, n in blamed(clone, fix, f"{cause}^", path) if by == cause):
                is_near = found and found[-1][0] == path and line - found[-1][2] <= 3
                found.append((path, found.pop()[1] if is_near else line, line))
        if 0 < len(found) <= 3:
            defects[cause].update(found)
    for cause, spans in defects.items():
        labels = [{"path": p, "start_line": a, "end_line": b} for p, a, b in sorted(spans)]
        yield {"repo": name, "base": f"{cause}^", "head": cause, "defects": labels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="folder of clones, each named owner+name")
    parser.add_argument("repositories", nargs="+", metavar="owner/name")
    parser.add_argument("--unnamed", action="store_true", help="fixes that name no cause")
    arguments = parser.parse_args()
    for name in arguments.repositories:
        clone = arguments.clones / name.replace("/", "+")
        clone = clone / "repo" if (clone / "repo").is_dir() else clone
        unnamed = islice(unnamed_fixes(clone), UNNAMED_FIXES)
        for case in cases(name, clone, unnamed if arguments.unnamed else named_fixes(clone)):
            print(json.dumps(case), flush=True)


if __name__ == "__main__":
    main()
