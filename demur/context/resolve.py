"""Where a call leads. Whatever the code does not tie to one place leads nowhere."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from demur.context.imports import EVERYTHING, Import, imports_of
from demur.context.languages import folder_of, stem_of
from demur.context.layout import Layout, words
from demur.context.outline import Call, Outline

SELF = ("self", "this", "Self", "cls")
MAX_PACKAGE_FILES = 20
MAX_MENTIONS = 200
# A variable's type, as written after it (`x: T`, `x = new T(`, `x *T`) or before it (`T x`).
TYPE_AFTER = re.compile(
    r"""(?:\??: ["&]?(?:'\w+ )?(?:mut )?| :?= (?:new |&)?(?=[\w.:]+[({]|\w+\.new\b))"""
    r"(?:([a-z]\w*)(?:\.|::))?(?:New)?([A-Z]\w*)(?=\.new\b|::new\b|[^\w.:]|$)"
)
GO_TYPE_AFTER = re.compile(r" +\*?(?:(\w+)\.)?(\w+)(?:\[[\w, ]+\])?(?:[,)]|$)")
TYPE_BEFORE = re.compile(r"\b()([A-Z]\w*)(?:<[\w, ]*>)?(?:[?*&]? +| [*&])$")


class Place(NamedTuple):
    name: str
    owner: str
    paths: list[str]


class Resolver:
    """Answers for the calls of one file."""

    def __init__(self, outline: Outline, layout: Layout) -> None:
        self._outline = outline
        self._layout = layout
        self._path = outline.path
        self._family = outline.language.family
        imports = list(imports_of(outline))
        self._imports = {item.local: item for item in imports}
        self._wildcards = [item for item in imports if item.local == EVERYTHING]
        self._files: dict[Import, list[str]] = {}

    def places(self, call: Call) -> Iterator[Place]:
        """Where the definition may be, in the order in which the language would look."""
        name, qualifier = call.name, call.qualifier
        if qualifier in SELF or (not qualifier and self._outline.language.implicit_self):
            caller = self._outline.function_at(call.lines.start)
            if caller and caller.owner:
                for owner in [caller.owner, *self._outline.bases.get(caller.owner, ())]:
                    yield from self._members(owner, name)
        if qualifier in SELF or qualifier == "?":
            return
        if not qualifier:
            yield from self._free(name)
            return
        if item := self._imports.get(qualifier):
            yield from self._exported(self._module_files(item), name)
        if call.scoped and not item:
            yield Place(name, "", self._layout.named(qualifier, self._path))
        if call.scoped or qualifier[0].isupper():
            yield from self._members(qualifier, name)
        elif declared := self._type_of(qualifier, call.lines.start):
            module, owner = declared
            if not module:
                yield from self._members(owner, name)
            elif item := self._imports.get(module):
                yield from self._exported(self._module_files(item), name, owner)

    def _free(self, name: str) -> Iterator[Place]:
        yield Place(name, "", [self._path])
        if item := self._imports.get(name):
            yield from self._exported(self._name_files(item), item.name or name)
            if self._family == "java":
                yield Place(name, item.module.rpartition("/")[2], self._name_files(item))
        else:
            yield Place(name, "", self._visible(name))
            if name[0].isupper():
                yield Place(name, "", self._named_after(name))

    def _members(self, owner: str, name: str) -> Iterator[Place]:
        yield Place(name, owner, [self._path])
        if item := self._imports.get(owner):
            yield from self._exported(self._name_files(item), name, item.name or owner)
        else:
            yield Place(name, owner, self._named_after(owner))
            yield Place(name, owner, self._visible(f"{owner} {name}"))

    def _exported(self, paths: list[str], name: str, owner: str = "") -> Iterator[Place]:
        yield Place(name, owner, _likeliest(paths, f"{owner} {name}"))
        yield Place(name, owner, self._layout.exporters(paths, owner or name))

    def _named_after(self, type_name: str) -> list[str]:
        """These languages use a type without importing it, and name its file after it."""
        if self._family not in ("java", "csharp", "ruby", "c"):
            return []
        paths = self._layout.named(type_name, self._path)
        if self._family == "java":
            packages = (folder_of(self._path), *(item.module for item in self._wildcards))
            return [path for path in paths if folder_of(path).endswith(packages)]
        return paths

    def _visible(self, topic: str) -> list[str]:
        """Files whose names need no qualifier here."""
        if self._family == "go":
            return _likeliest(self._layout.in_folder(folder_of(self._path), self._path), topic)
        paths = [path for item in self._wildcards for path in self._module_files(item)]
        return _likeliest(list(dict.fromkeys(paths)), topic)

    def _name_files(self, item: Import) -> list[str]:
        """The files that define an imported function or type."""
        return self._module_files(item._replace(name="")) or self._module_files(item)

    def _module_files(self, item: Import) -> list[str]:
        if item not in self._files:
            self._files[item] = self._find_module(item)
        return self._files[item]

    def _find_module(self, item: Import) -> list[str]:
        if self._family == "go":
            for prefix, folder in sorted(self._layout.go_modules.items(), reverse=True):
                if f"{item.module}/".startswith(f"{prefix}/"):
                    package = (folder + item.module.removeprefix(prefix)).lstrip("/")
                    return self._layout.in_folder(package, self._path)
            return []
        module = item.module if item.name in ("", EVERYTHING) else f"{item.module}/{item.name}"
        paths = self._layout.module(module, self._path) if module else []
        if self._family == "c":  # a header's functions are in the source file of the same name
            return paths + [p for path in paths for p in self._layout.named(stem_of(path), path)]
        return paths

    def _type_of(self, variable: str, line: int) -> tuple[str, str] | None:
        """The module and name of the one type that the function, else the file, declares for it."""
        function = self._outline.function_at(line)
        lines = self._outline.lines[function.lines.start - 1 : line] if function else []
        types = self._declared(variable, "\n".join(lines))
        types = types or self._declared(variable, self._outline.text)
        return types.pop() if len(types) == 1 else None

    def _declared(self, variable: str, text: str) -> set[tuple[str, str]]:
        types = set()
        for left, right in pairwise(text.split(variable, MAX_MENTIONS)):
            if re.search(r"\w", left[-1:] + right[:1]):
                continue
            before, after = left[-80:].rpartition("\n")[2], right[:80].partition("\n")[0]
            found = TYPE_AFTER.match(after)
            if self._family == "go" and "//" not in before:
                found = found or GO_TYPE_AFTER.match(after)
            elif self._family in ("java", "csharp", "c"):
                found = TYPE_BEFORE.search(before) or found
            if found:
                types.add((found[1] or "", found[2]))
        return types


def _likeliest(paths: list[str], topic: str) -> list[str]:
    wanted = words(topic)
    return sorted(paths, key=lambda path: -len(wanted & words(stem_of(path))))[:MAX_PACKAGE_FILES]
