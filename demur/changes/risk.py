"""How likely a unit is to hold a defect, for each byte that it costs. See docs/risk.md."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from math import exp, expm1, fsum, log, log1p
from operator import mul
from typing import NamedTuple

from demur.changes.lenses import signs
from demur.changes.model import Unit
from demur.changes.roles import CODE_SUFFIXES, Role, role, suffix


class Signals(NamedTuple):
    """Counts are logarithms, so each weight is the power that its count is raised to."""

    statements: float  # added lines that call, assign, branch or return, and were not moved
    conditions: float  # branches, loops and comparisons added
    old_conditions: float  # and removed
    novelty: float  # words added or removed, each shared out among the units that change it
    repeats: float  # units that make the same edit
    file_size: float  # lines changed in the file
    size: float  # bytes, with a typical context
    inert: float  # 1 if only comments, imports and blank lines change


# Fitted by bench/risk.py.
WEIGHTS = Signals(0.5, 0.35, 0.1, 0.25, -0.6, -0.2, -0.9, -1.4)

# The rest is judgement: labelled defects are all in source code.
_ROLE_FACTOR = {"config": 0.3, "test": 0.03, "docs": 0.01, "data": 0.01}
_OTHER_LANGUAGE_FACTOR = 0.3
_DELETED_FILE_FACTOR = 0.01
_LENS_FACTOR = 1.5
_SENSITIVE = {"ci": "CI workflow", "migration": "migration", "dependencies": "dependency manifest"}
_SENSITIVE_FACTOR = 2.5  # their lines have few of the marks of logic, but fail as badly
_CONTEXT_BYTES = 200

_INERT = re.compile(
    r"//|/\*|\*(?: |/|$)|#(?: |#|$)|\"\"\"|-- |.{0,2}$"
    r"|import |from \S+ import |#\s*include|(?:pub )?use |using |require |package |\"[\w./-]+\"$"
)
_STATEMENT = re.compile(r"\(| = |[-+|&:]= |^(?:return|break|continue|goto|if|else|case)\b")
_CONDITION_WORDS = frozenset(
    ("if", "elif", "elsif", "else", "unless", "switch", "case", "match", "when", "for", "while")
) | {"and", "or", "not"}
_OPERATORS = ("==", "!=", " < ", " > ", " <= ", " >= ", "&&", "||", "(!", " !")
_WORD_BREAKS = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))


class _Side(NamedTuple):
    lines: list[str]
    words: list[str]
    conditions: int


def assessed(units: Sequence[Unit]) -> Iterator[Unit]:
    """Give each unit its risk, reasons and lenses."""
    roles = {path: role(path) for path in {unit.path for unit in units}}
    for unit, found, code, words in measured(units):
        file_role = roles[unit.path]
        seen = list(signs(unit, file_role, code, words))
        factor, kind = _standing(unit, file_role)
        risk = exp(sum(map(mul, WEIGHTS, found))) * factor * (_LENS_FACTOR if seen else 1)
        reasons = (*kind, *(sign.reason for sign in seen), *_reasons(found))
        lenses = frozenset(sign.lens for sign in seen)
        yield replace(unit, risk=risk, reasons=reasons or ("plain edit",), lenses=lenses)


def measured(units: Sequence[Unit]) -> Iterator[tuple[Unit, Signals, str, frozenset[str]]]:
    """Each unit with its signals, its changed code, and the words of that code in lower case."""
    sides = [(_side(unit, "+"), _side(unit, "-")) for unit in units]
    edits = [frozenset(new.words) ^ frozenset(old.words) for new, old in sides]
    removed = {line for _, old in sides for line in old.lines}
    same_edit = Counter(edits)
    units_with = Counter(word for edit in edits for word in edit)
    for unit, (new, old), edit in zip(units, sides, edits, strict=True):
        fresh = [line for line in new.lines if line not in removed]
        found = Signals(
            statements=log1p(len(list(filter(_STATEMENT.search, fresh)))),
            conditions=log1p(new.conditions),
            old_conditions=log1p(old.conditions),
            novelty=log1p(fsum([1 / units_with[word] for word in edit])),
            repeats=log(same_edit[edit]) if edit else 0,
            file_size=log1p(unit.file.added + unit.file.deleted),
            size=log(_CONTEXT_BYTES + sum([len(line.text) + 2 for line in unit.lines])),
            inert=not (new.lines or old.lines),
        )
        yield unit, found, "\n".join(new.lines + old.lines), frozenset(new.words + old.words)


def _side(unit: Unit, sign: str) -> _Side:
    stripped = [line.text.strip() for line in unit.lines if line.sign == sign]
    lines = list(filterfalse(_INERT.match, stripped))
    text = "\n".join(lines)
    words = text.lower().translate(_WORD_BREAKS).split()
    branches = sum(map(_CONDITION_WORDS.__contains__, words))
    return _Side(lines, words, branches + sum(map(text.count, _OPERATORS)))


def _standing(unit: Unit, file_role: Role) -> tuple[float, tuple[str, ...]]:
    """What the kind of file does to the risk, and the reason to show for it."""
    if file_role in _SENSITIVE:
        factor, reasons = _SENSITIVE_FACTOR, [_SENSITIVE[file_role]]
    elif file_role in _ROLE_FACTOR:
        factor, reasons = _ROLE_FACTOR[file_role], [f"{file_role} file"]
    else:
        factor, reasons = 1 if suffix(unit.path) in CODE_SUFFIXES else _OTHER_LANGUAGE_FACTOR, []
    if unit.file.status == "deleted":
        return factor * _DELETED_FILE_FACTOR, (*reasons, "deleted file")
    return factor, tuple(reasons)


def _reasons(found: Signals) -> Iterator[str]:
    for value, noun in (
        (found.statements, "new statement"),
        (found.conditions, "condition"),
        (found.old_conditions, "replaced or removed condition"),
    ):
        if count := round(expm1(value)):
            yield f"{count} {noun}{'s' * (count > 1)}"
    if found.repeats:
        yield f"same edit in {round(exp(found.repeats))} places"
    if found.inert:
        yield "only comments, imports or blank lines"
