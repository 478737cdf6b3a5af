"""Small changes to test with."""

import difflib

from demur.changes.diff import parse_diff
from demur.changes.prepare import prepare
from demur.changes.scope import Scope


def edit(path, old, new, context=3, old_path=None):
    """A git diff between two lists of lines; None is a missing file."""
    header = f"diff --git a/{old_path or path} b/{path}\n"
    if old_path:
        header += f"rename from {old_path}\nrename to {path}\n"
    before = "/dev/null" if old is None else f"a/{old_path or path}"
    after = "/dev/null" if new is None else f"b/{path}"
    rows = difflib.unified_diff(old or [], new or [], before, after, n=context, lineterm="")
    return header + "".join(f"{row}\n" for row in rows)


def added(path, lines):
    return edit(path, None, lines)


def change(*diffs, **scope):
    return prepare(parse_diff("".join(diffs).encode()), Scope(**scope))


def program(functions, name="step"):
    """Python source in which no two statements are alike."""
    lines = []
    for n in range(functions):
        body = [f"    total += {name}_{n}_{k}(item)" for k in range(3 + n * 7 % 23)]
        lines += [f"def {name}_{n}(item):", *body, f"    return total * {n}", ""]
    return lines
