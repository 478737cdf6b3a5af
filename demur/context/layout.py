"""Which files a module or a type may live in, judged from paths alone."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from demur.context.languages import BY_SUFFIX, folder_of, stem_of, suffix_of

FOLDER_MODULES = ("__init__", "index", "mod", "lib")  # files that stand for their folder
WORD = re.compile(r"[A-Z]?[a-z]{3,}")


def module_of(path: str) -> str:
    """A path as imports spell it: `/a_b/c` for `a-b/src/c/mod.rs`."""
    if suffix_of(path) in BY_SUFFIX:
        path = path.rpartition(".")[0]
    parts = [part for part in path.replace("-", "_").split("/") if part not in ("", ".", "src")]
    if parts and parts[-1] in FOLDER_MODULES:
        parts.pop()
    return "".join(f"/{part}" for part in parts)


def squash(name: str) -> str:
    """Makes `HttpClient`, `http_client` and `http-client` equal."""
    return name.replace("_", "").replace("-", "").lower()


def words(name: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in WORD.findall(name)}


def shared_depth(path: str, other: str) -> int:
    return posixpath.commonprefix([path, other]).count("/")


class Layout:
    """Every answer holds only readable files in the language of `near`, the file that asks."""

    def __init__(self, sizes: Mapping[str, int], readable: Callable[[str], bool]) -> None:
        self.sizes = sizes
        self.readable = cache(readable)
        self.go_modules: dict[str, str] = {}  # import path to folder
        self._by_folder: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in sizes:
            folder, _, name = path.rpartition("/")
            stem, _, suffix = name.rpartition(".")
            if f".{suffix.lower()}" in BY_SUFFIX:
                self._by_folder.setdefault(folder, []).append(path)
                if stem in FOLDER_MODULES:
                    stem = module_of(path).rpartition("/")[2]
                self._by_name.setdefault(squash(stem), []).append(path)

    def in_folder(self, folder: str, near: str) -> list[str]:
        return self._usable(self._by_folder.get(folder, ()), near)

    def named(self, name: str, near: str) -> list[str]:
        """The nearest files called `name`."""
        return self._nearest(self._by_name.get(squash(name), ()), near)

    def module(self, module: str, near: str) -> list[str]:
        """`module` starts at the root if it begins with a slash, else at any source root."""
        wanted = module_of(module)
        found = []
        for path in self._by_name.get(squash(wanted.rpartition("/")[2]), ()):
            actual = module_of(path)
            if actual == wanted or (
                actual.endswith(wanted) and module[0] != "/" and not self._in_package(path, wanted)
            ):
                found.append(path)
        return self._nearest(found, near)

    def exporters(self, files: Iterable[str], name: str) -> list[str]:
        """Where a package that is imported as a whole probably keeps `name`."""
        return [
            path
            for file in files
            for folder in [folder_of(file) if stem_of(file) in FOLDER_MODULES else file[:-3]]
            for path in self._usable(self._alike(folder, name), file)
        ]

    def neighbours(self, path: str, name: str, limit: int) -> list[str]:
        """Files likely to use `name` from `path`: near ones first, and those named like either."""
        topic = words(name) | words(module_of(path).rpartition("/")[2])
        folders = sorted(self._by_folder, key=lambda folder: _distance(folder, folder_of(path)))
        scored = [
            (distance - 2 * len(topic & words(stem_of(other))), other)
            for folder in folders[:limit]
            for distance in [_distance(folder, folder_of(path))[0]]
            for other in self._by_folder[folder]
            if other != path
        ]
        likely = [other for _, other in sorted(scored)]
        found: list[str] = []
        for other in likely:
            if len(found) < limit:
                found += self._usable([other], path)
        return found

    def _alike(self, folder: str, name: str) -> list[str]:
        topic = words(name)
        return [path for path in self._by_folder.get(folder, ()) if topic & words(stem_of(path))]

    def _in_package(self, path: str, module: str) -> bool:
        """Python's `import json` does not mean `app/json.py` if `app` is itself a package."""
        depth = module.count("/") + (stem_of(path) == "__init__")
        return f"{path.rsplit('/', depth)[0]}/__init__.py" in self.sizes

    def _nearest(self, paths: Iterable[str], near: str) -> list[str]:
        usable = self._usable(paths, near)
        depth = max((shared_depth(path, near) for path in usable), default=0)
        return [path for path in usable if shared_depth(path, near) == depth]

    def _usable(self, paths: Iterable[str], near: str) -> list[str]:
        family = BY_SUFFIX[suffix_of(near)].family
        return sorted(
            path
            for path in paths
            if BY_SUFFIX[suffix_of(path)].family == family and self.readable(path)
        )


def _distance(folder: str, other: str) -> tuple[int, str]:
    left, right = f"/{folder}/".replace("//", "/"), f"/{other}/".replace("//", "/")
    return left.count("/") + right.count("/") - 2 * shared_depth(left, right), folder
