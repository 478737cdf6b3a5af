"""A repository in memory, and the surroundings of an edit to it."""

import difflib
import re

import anyio

from demur.changes.diff import parse_diff
from demur.changes.prepare import prepare
from demur.changes.scope import Scope
from demur.context.surroundings import gather


class MemoryTree:
    def __init__(self, files, links=()):
        self.files = files
        self.links = links
        self.listings = 0
        self.reads = []

    async def paths(self):
        self.listings += 1
        return {p: len(text.encode()) for p, text in self.files.items() if p not in self.links}

    async def read(self, paths):
        self.reads.append(list(paths))
        return {path: self.files[path] for path in paths}

    @property
    def opened(self):
        return {path for batch in self.reads for path in batch}


def units_of(files, old, new):
    """The change that turned `old` into `new`, in every file that now holds `new`."""
    diff = ""
    for path, text in files.items():
        if new in text:
            before, after = (t.splitlines(keepends=True) for t in (text.replace(new, old), text))
            diff += "".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}"))
    units = prepare(parse_diff(diff.encode()), Scope()).units
    assert units
    return units


def surroundings(files, old, new, *, tree=None, scope=None, max_bytes=10_000):
    clusters = [units_of(files, old, new)]
    [text] = anyio.run(gather, clusters, tree or MemoryTree(files), scope or Scope(), [max_bytes])
    return text


def headers(text):
    return re.findall(r'^## "(.*)" line \d+ \((.*)\)$', text, re.MULTILINE)
