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
from demur.changes.roles import CODE_SUFFIXES, SENSITIVE_ROLES, Role, role, suffix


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
WEIGHTS = Signals(0.46, 0.33, 0.18, 0.35, -0.62, -0.17, -0.9, -0.96)

# The rest is judgement: labelled defects are all in source code.
_ROLE_FACTOR = {"config": 0.3, "test": 0.03, "docs": 0.01, "data": 0.01}
_OTHER_LANGUAGE_FACTOR = 0.3
_DELETED_FILE_FACTOR = 0.01
_LENS_FACTOR = 1.5
_REMOVAL_FACTOR = 0.5
_SENSITIVE_RISK = 0.005  # alone, above about three source units in four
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
        risk, kind = _risk(unit, file_role, found)
        risk *= _LENS_FACTOR if seen else 1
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


def _risk(unit: Unit, file_role: Role, found: Signals) -> tuple[float, list[str]]:
    """The risk, and what the kind of file or edit adds to the reasons."""
    risk, reasons = exp(sum(map(mul, WEIGHTS, found))), []
    if file_role in SENSITIVE_ROLES:
        # Such lines show few marks of logic and fail as badly, so they start from a high floor.
        floor = _SENSITIVE_RISK * exp(WEIGHTS.repeats * found.repeats) * (not found.inert)
        risk += floor
        reasons.append(SENSITIVE_ROLES[file_role])
    elif file_role in _ROLE_FACTOR:
        risk *= _ROLE_FACTOR[file_role]
        reasons.append(f"{file_role} file")
    elif suffix(unit.path) not in CODE_SUFFIXES:
        risk *= _OTHER_LANGUAGE_FACTOR
    if unit.file.status == "deleted":
        return risk * _DELETED_FILE_FACTOR, [*reasons, "deleted file"]
    if unit.lines[-1].sign == "-":
        return risk * _REMOVAL_FACTOR, [*reasons, "only removes lines"]
    return risk, reasons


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
