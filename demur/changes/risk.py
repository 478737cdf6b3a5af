"""How likely a few changed lines are to hold a defect."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from demur.changes.model import FileChange, Line
from demur.changes.roles import Role

_WEIGHT = {"test": 0.1, "docs": 0.03, "data": 0.03, "config": 0.4}
_BRANCH = re.compile(r"\b(?:if|else|for|while|case|match|return)\b|[=!<>]=|&&|\|\|")


class Assessment(NamedTuple):
    risk: float
    reasons: tuple[str, ...]
    lenses: frozenset[str]


def assess(lines: Sequence[Line], file: FileChange, role: Role) -> Assessment:
    text = "\n".join(line.text for line in lines if line.sign == "+")
    branches = len(_BRANCH.findall(text))
    risk = _WEIGHT.get(role, 1) * (1 + branches) / (len(text) + 200)
    return Assessment(risk, (role, "branches") if branches else (role,), frozenset())
