"""Mine labelled changes from git history, as JSON lines for risk.py.

A fix that names an earlier commit or pull request as its cause labels the lines of that change
which it rewrote, as `git blame` finds them.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from demur.changes.roles import CODE_SUFFIXES, role, suffix

CAUSE = re.compile(
    r"(?:regress\w+|introduced|broken?|caused by|bug (?:in|from))\b[^.]{0,40}?"
    r"(?:\b(?P<commit>[0-9a-f]{7,40})\b|(?:#|/pull/)(?P<pull>\d+))",
    re.IGNORECASE,
)
NO_DEFECT = re.compile(r"revert|typo|doc|test|warning|comment|build|compil|lint", re.IGNORECASE)
FILES, LINES = range(3, 61), range(30, 3001)
MAX_FIX_LINES = 60


def git(clone: Path, *arguments: str) -> str:
    command = ["git", "-C", str(clone), *arguments]
    return subprocess.run(command, capture_output=True).stdout.decode(errors="replace")


def fixes(clone: Path) -> Iterator[tuple[str, str]]:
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


def blamed(clone: Path, fix: str, cause: str, path: str) -> list[int]:
    patch = git(clone, "diff", "-w", "-U0", f"{fix}^", fix, "--", path)
    removed = re.findall(r"^@@ -(\d+)(?:,(\d+))? ", patch, re.MULTILINE)
    ranges = [f"-L{start},+{count or 1}" for start, count in removed if count != "0"]
    if not ranges:
        return []
    blame = git(clone, "blame", "--line-porcelain", *ranges, f"{cause}^..{fix}^", "--", path)
    rows = re.findall(rf"^{cause} (\d+) .*\n(?:[^\t].*\n)*\t\s*?(.*)", blame, re.MULTILINE)
    return sorted(int(n) for n, text in rows if not re.match(r"\s*(//|/?\*|# |$)", text))


def cases(name: str, clone: Path) -> Iterator[dict[str, object]]:
    defects: dict[str, set[tuple[str, int, int]]] = defaultdict(set)
    for fix, cause in fixes(clone):
        changed = sizes(clone, cause)
        if len(changed) not in FILES or sum(changed.values()) not in LINES:
            continue
        fixed = {
            path: size
            for path, size in sizes(clone, fix).items()
            if role(path) == "source" and suffix(path) in CODE_SUFFIXES
        }
        if sum(fixed.values()) > MAX_FIX_LINES:
            continue
        found: list[tuple[str, int, int]] = []
        for path in sorted(fixed.keys() & changed.keys()):
            for line in blamed(clone, fix, cause, path):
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
    arguments = parser.parse_args()
    for name in arguments.repositories:
        clone = arguments.clones / name.replace("/", "+")
        for case in cases(name, clone / "repo" if (clone / "repo").is_dir() else clone):
            print(json.dumps(case), flush=True)


if __name__ == "__main__":
    main()
