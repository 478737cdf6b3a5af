"""Excerpts laid out for the model, each line at most once, within a bound in bytes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from demur.changes.secrets import mask
from demur.context.outline import Outline

MAX_LINE_CHARS = 240
MAX_REASON_CHARS = 120


class Excerpt(NamedTuple):
    outline: Outline
    lines: Iterable[int]
    why: str


class Page:
    def __init__(self, shown: Mapping[str, set[int]], max_bytes: int) -> None:
        """`shown` holds the lines that the model sees in the diff."""
        self.room = max_bytes
        self._shown = {path: set(lines) for path, lines in shown.items()}
        self._parts: list[str] = []

    def add(self, excerpt: Excerpt, keep_free: int = 0) -> bool:
        """Adds all of it that is new, or nothing if that does not fit."""
        shown = self._shown.setdefault(excerpt.outline.path, set())
        new = sorted(set(excerpt.lines) - shown)
        text = "".join(_block(excerpt, run) for run in _runs(excerpt.outline, new))
        size = len(text.encode())
        if size > self.room - keep_free:
            return False
        self.room -= size
        shown.update(new)
        self._parts.append(text)
        return True

    def text(self) -> str:
        return "".join(self._parts)


def _runs(outline: Outline, numbers: list[int]) -> Iterator[range]:
    """Consecutive lines, less blank ends. A run of brackets alone is not worth its header."""
    for _, group in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        filled = [
            n for _, n in group if 0 < n <= len(outline.lines) and outline.lines[n - 1].strip()
        ]
        if any(outline.lines[n - 1].strip(" \t{}()[];,") not in ("", "end") for n in filled):
            yield range(filled[0], filled[-1] + 1)


def _block(excerpt: Excerpt, run: range) -> str:
    outline = excerpt.outline
    why = mask(excerpt.why)[:MAX_REASON_CHARS]
    header = f"## {json.dumps(outline.path)} line {run.start} ({why})\n"
    return header + "".join(map(_quoted, outline.masked_lines[run.start - 1 : run.stop - 1]))


def _quoted(line: str) -> str:
    line = " ".join(line.splitlines())  # a lone CR or U+2028 must not start a line of its own
    return f" {line[:MAX_LINE_CHARS]}{'…' * (len(line) > MAX_LINE_CHARS)}\n"
