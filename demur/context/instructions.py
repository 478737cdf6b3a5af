"""The repository's own guidance for reviewers: AGENTS.md and its equivalents."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from demur.changes.model import Tree
from demur.changes.secrets import mask
from demur.context.reading import read_first

NAMES = ("review.md", "agents.md", "claude.md", "gemini.md", ".cursorrules")
ROOT_PATHS = (".github/copilot-instructions.md", ".claude/claude.md")
CUT_NOTICE = "[cut to fit]\n"
UNREAD_NOTICE = "[not read: too large, or not text]"


@dataclass(frozen=True)
class Guide:
    path: str
    folder: str  # "" for the whole repository, else ending in "/"
    text: str

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.text.encode()).digest()


@dataclass(frozen=True)
class Instructions:
    by_folder: Mapping[str, tuple[Guide, ...]] = field(default_factory=dict)

    def for_paths(self, paths: Iterable[str], max_bytes: int) -> str:
        """The instructions that apply to `paths`, root first, in at most `max_bytes`."""
        copies: dict[bytes, list[Guide]] = {}
        for guide in self._guides(paths):
            alike = copies.setdefault(guide.digest, [])
            if not any(guide.folder.startswith(other.folder) for other in alike):
                alike.append(guide)
        return _share([_section(alike) for alike in copies.values()], max_bytes)

    def digest(self, path: str) -> str:
        """Changes when, and only when, the instructions that apply to `path` do."""
        digests = dict.fromkeys(guide.digest for guide in self._guides([path]))
        return hashlib.sha256(b"".join(digests)).hexdigest()[:12]

    def _guides(self, paths: Iterable[str]) -> Iterator[Guide]:
        for folder in sorted(_folders(paths) & self.by_folder.keys()):
            yield from self.by_folder[folder]


async def load_instructions(tree: Tree, changed_paths: Iterable[str]) -> Instructions:
    """`tree` must be the default branch, so that a change cannot write its own instructions."""
    folders = _folders(changed_paths)
    sizes = await tree.paths() if folders else {}
    known = NAMES + ROOT_PATHS
    found = []
    for path in sizes:
        if not path.lower().endswith(known):
            continue
        folder = "" if path.lower() in ROOT_PATHS else path[: path.rfind("/") + 1]
        name = path.removeprefix(folder).lower()
        if folder in folders and name in known:
            found.append((folder.count("/"), folder, known.index(name), path))
    found.sort()
    texts = await read_first(tree, [path for *_, path in found], sizes)
    by_folder: dict[str, tuple[Guide, ...]] = {}
    for _, folder, _, path in found:
        if text := mask(texts.get(path, UNREAD_NOTICE)).strip():
            by_folder[folder] = (*by_folder.get(folder, ()), Guide(path, folder, text))
    return Instructions(by_folder)


def _folders(paths: Iterable[str]) -> set[str]:
    folders = set()
    for path in paths:
        folder = ""
        for part in path.split("/"):
            folders.add(folder)
            folder += f"{part}/"
    return folders


def _section(alike: list[Guide]) -> bytes:
    first = alike[0]
    folders = ", ".join(json.dumps(guide.folder) for guide in alike)
    reach = folders if first.folder else "the whole repository"
    return f"## {json.dumps(first.path)} (applies to {reach})\n{first.text}\n".encode()


def _share(sections: list[bytes], max_bytes: int) -> str:
    """Short sections stay whole, and the long ones divide what is left equally."""
    kept: dict[int, bytes] = {}
    room = max_bytes
    for index in sorted(range(len(sections)), key=lambda index: len(sections[index])):
        kept[index] = _cut(sections[index], room // (len(sections) - len(kept)))
        room -= len(kept[index])
    return b"".join(kept[index] for index in sorted(kept)).decode()


def _cut(section: bytes, max_bytes: int) -> bytes:
    if len(section) <= max_bytes:
        return section
    room = max_bytes - len(CUT_NOTICE)
    if room < 0:
        return b""
    return section[: section.rfind(b"\n", 0, room) + 1] + CUT_NOTICE.encode()
