"""Reach: the share of known defects that are sent when only part of each diff can be.

Units are taken in risk order, skipping those that do not fit. One costs its diff lines with three
lines around it. A defect is reached when half of its added lines are taken. `--fit` needs numpy.
"""

import argparse
import json
import subprocess
from collections import Counter
from collections.abc import Sequence
from math import exp
from pathlib import Path

from demur.changes.diff import parse_diff
from demur.changes.model import Unit
from demur.changes.prepare import prepare
from demur.changes.risk import WEIGHTS, Signals, measured
from demur.changes.roles import CODE_SUFFIXES, role, suffix
from demur.changes.scope import Scope

SHARES = (0.10, 0.25, 0.50)
RIDGE = 2

Lines = set[tuple[str, int]]


def lines(path: str, start: int, end: int, margin: int = 0) -> Lines:
    return {(path, number) for number in range(start - margin, end + margin + 1)}


class Case:
    def __init__(self, row: str, clones: Path) -> None:
        case = json.loads(row)
        self.repository = case["repo"]
        clone = clones / self.repository.replace("/", "+")
        git = ["git", "-C", str(clone / "repo" if (clone / "repo").is_dir() else clone)]
        data = subprocess.check_output([*git, "diff", "-M", "-U3", case["base"], case["head"]])
        diff = parse_diff(data)
        self.size = len(data)
        self.units = prepare(diff, Scope()).units
        self.signals = [found for _, found, *_ in measured(self.units)]
        self.bytes_at: Counter[tuple[str, int]] = Counter()
        added = set()
        for file in diff.files:
            for line in (line for hunk in file.hunks for line in hunk.lines):
                self.bytes_at[file.path, line.new] += len(line.text.encode()) + 2
                if line.sign == "+":
                    added.add((file.path, line.new))
        spans = [lines(d["path"], d["start_line"], d["end_line"]) for d in case["defects"]]
        self.defects = [span & added or span for span in spans]

    def ranked(self, weights: Sequence[float]) -> list[Unit]:
        shift = [new - old for new, old in zip(weights, WEIGHTS, strict=True)]
        risk = {
            unit: unit.risk * exp(sum(a * b for a, b in zip(shift, found, strict=True)))
            for unit, found in zip(self.units, self.signals, strict=True)
        }
        return sorted(self.units, key=lambda unit: -risk[unit])

    def reached(self, order: Sequence[Unit], share: float) -> int:
        room = share * self.size
        paid: Lines = set()
        taken: Lines = set()
        for unit in order:
            shown = lines(unit.path, unit.start_line, unit.end_line, margin=3) - paid
            if (cost := sum(self.bytes_at[each] for each in shown)) <= room:
                room -= cost
                paid |= shown
                taken |= lines(unit.path, unit.start_line, unit.end_line)
        return sum(2 * len(defect & taken) >= len(defect) for defect in self.defects)


def fitted(cases: Sequence[Case]) -> list[float]:
    """Maximise the likelihood that a defect falls in its unit, among its change's source units.

    Only units that add lines take part, since `git blame` can label no others.
    """
    import numpy as np

    tables = []
    for case in cases:
        rows = [
            (*found, sum(len(own & defect) / len(defect) for defect in case.defects))
            for unit, found in zip(case.units, case.signals, strict=True)
            if role(unit.path) == "source" and suffix(unit.path) in CODE_SUFFIXES
            if (own := {(unit.path, line.new) for line in unit.lines if line.sign == "+"})
        ]
        tables += [np.array(rows, float)] if rows else []
    weights = np.zeros(len(WEIGHTS))
    for _ in range(8):
        slope, curve = -RIDGE * weights, RIDGE * np.eye(len(weights))
        for table in tables:
            signals, defects = table[:, :-1], table[:, -1]
            chance = np.exp(signals @ weights + signals[:, Signals._fields.index("size")])
            chance /= chance.sum()
            centred = signals - chance @ signals
            slope += defects @ centred
            curve += defects.sum() * (centred.T * chance) @ centred
        weights += np.linalg.solve(curve, slope)
    return [round(float(weight), 2) for weight in weights]


def report(label: str, cases: Sequence[Case], weights: dict[str, Sequence[float]]) -> None:
    total = sum(len(case.defects) for case in cases)
    orders = [(case, case.ranked(weights.get(case.repository, WEIGHTS))) for case in cases]
    reach = (sum(case.reached(order, share) for case, order in orders) for share in SHARES)
    figures = " / ".join(f"{count / total:.0%}" for count in reach)
    print(f"{label}: {len(cases)} changes, {total} defects, {figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="folder of clones, each named owner+name")
    parser.add_argument("cases", type=Path, nargs="+", help="JSON lines, as from risk_cases.py")
    parser.add_argument("--fit", action="store_true", help="also leave out one repository a time")
    arguments = parser.parse_args()
    sets = {
        path.name: [Case(row, arguments.clones) for row in path.read_text().splitlines()]
        for path in arguments.cases
    }
    print("reach with 10% / 25% / 50% of each diff")
    for name, cases in sets.items():
        report(name, cases, {})
    if arguments.fit:
        every = [case for cases in sets.values() for case in cases]
        print(Signals(*fitted(every)))
        without: dict[str, Sequence[float]] = {
            name: fitted([case for case in every if case.repository != name])
            for name in {case.repository for case in every}
        }
        for name, cases in sets.items():
            report(f"{name}, own repository left out", cases, without)


if __name__ == "__main__":
    main()
