"""Git's diff of two commits, cut up the way GitHub presents it."""

import re
from dataclasses import dataclass
from functools import cached_property

STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
RAW_ENTRY = re.compile(
    rb":\d+ \d+ (?P<old>\w+) (?P<new>\w+) (?:R\d+\0(?P<source>[^\0]+)|(?P<letter>\w))"
    rb"\0(?P<path>[^\0]+)\0"
)
HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class Row:
    position: int  # lines below the first hunk header
    hunk: int  # the position of its hunk's header
    old: int | None
    new: int | None

    @property
    def anchor(self):
        return ("LEFT", self.old) if self.new is None else ("RIGHT", self.new)


@dataclass
class FileDiff:
    path: str
    previous_path: str | None
    status: str
    sha: str
    patch: str
    additions: int
    deletions: int

    def is_too_large(self, limits):
        lines = self.patch.count("\n") + 1
        return lines > limits.patch_lines or len(self.patch.encode()) > limits.patch_bytes

    @cached_property
    def rows(self):
        """The lines that can take a comment, by (side, line number)."""
        rows, hunk, old, new = {}, 0, 0, 0
        for position, text in enumerate(self.patch.split("\n")):
            if header := HUNK_HEADER.match(text):
                hunk, old, new = position, int(header[1]), int(header[2])
            elif text.startswith((" ", "+", "-")):
                in_old, in_new = text[0] != "+", text[0] != "-"
                row = Row(position, hunk, old if in_old else None, new if in_new else None)
                rows[row.anchor] = row
                old, new = old + in_old, new + in_new
        return rows

    def hunk_up_to(self, row):
        return "\n".join(self.patch.split("\n")[row.hunk : row.position + 1])

    def follow(self, line):
        """Where an old line is after this change, or None if it was rewritten."""
        shift = 0
        for row in self.rows.values():
            if row.old == line:
                return row.new
            if row.old and row.new and row.old < line:
                shift = row.new - row.old
        return line + shift


@dataclass
class Diff:
    text: bytes
    files: dict

    @classmethod
    def parse(cls, output):
        """Read the output of `git diff-tree -z --raw --patch`."""
        entries, offset = [], 0
        while entry := RAW_ENTRY.match(output, offset):
            entries.append(entry)
            offset = entry.end()
        text = output[offset:].removeprefix(b"\0")
        sections = iter(text.removesuffix(b"\n").split(b"\ndiff --git "))
        files = [_file_diff(entry, sections) for entry in entries]
        return cls(text, {file.path: file for file in files})

    @property
    def additions(self):
        return sum(file.additions for file in self.files.values())

    @property
    def deletions(self):
        return sum(file.deletions for file in self.files.values())


def _file_diff(entry, sections):
    letter = (entry["letter"] or b"R").decode()
    # Git prints a change of type as a deletion and then an addition.
    parts = [next(sections).partition(b"\n@@ ")[2] for _ in range(2 if letter == "T" else 1)]
    patch = "\n".join("@@ " + part.decode(errors="replace") for part in parts if part)
    return FileDiff(
        path=entry["path"].decode(errors="replace"),
        previous_path=entry["source"] and entry["source"].decode(errors="replace"),
        status=STATUSES[letter],
        sha=entry["old" if letter == "D" else "new"].decode(),
        patch=patch,
        additions=patch.count("\n+"),
        deletions=patch.count("\n-"),
    )
