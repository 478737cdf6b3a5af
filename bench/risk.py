"""Reach: the share of known defects that are sent when only part of each diff can be.

Units are taken in risk order, skipping those that do not fit. One costs its diff lines with three
lines around it; "as sent" charges the bytes that demur renders instead. A defect is reached when
half of its added lines are taken. `--fit` needs numpy.
"""

import argparse
import json
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import log
from pathlib import Path
from random import Random

from demur.changes.clusters import by_risk
from demur.changes.diff import parse_diff
from demur.changes.model import Unit
from demur.changes.prepare import prepare
from demur.changes.render import fit, place
from demur.changes.risk import POWERS, assessed, read_edits, unit_roles
from demur.changes.roles import is_source_code
from demur.changes.scope import Scope
from demur.changes.signals import Signals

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
        self.units = sorted(prepare(diff, Scope()).units, key=place)
        self.bytes_at: Counter[tuple[str, int]] = Counter()
        added = set()
        for file in diff.files:
            for line in (line for hunk in file.hunks for line in hunk.lines):
                self.bytes_at[file.path, line.new] += len(line.text.encode()) + 2
                if line.sign == "+":
                    added.add((file.path, line.new))
        spans = [lines(d["path"], d["start_line"], d["end_line"]) for d in case["defects"]]
        self.defects = [span & added or span for span in spans]

    def ranked(self, powers: Signals) -> list[Unit]:
        return sorted(assessed(self.units, powers), key=by_risk)

    def affordable(self, order: Sequence[Unit], share: float) -> Iterator[Unit]:
        room = share * self.size
        paid: Lines = set()
        for unit in order:
            shown = lines(unit.path, unit.start_line, unit.end_line, margin=3) - paid
            if (cost := sum(self.bytes_at[each] for each in shown)) <= room:
                room -= cost
                paid |= shown
                yield unit

    def reached(self, units: Iterable[Unit]) -> int:
        taken = {each for u in units for each in lines(u.path, u.start_line, u.end_line)}
        return sum(2 * len(defect & taken) >= len(defect) for defect in self.defects)

    @cached_property
    def table(self) -> list[tuple[float, ...]]:
        """For each added line of source code: its signals' logarithms, and its share of defects."""
        return [
            (*map(log, found), sum(((unit.path, number) in d) / len(d) for d in self.defects))
            for unit, edit in read_edits(unit_roles(self.units)).items()
            if is_source_code(unit.path)
            for number, found in zip(edit.new.line_numbers, edit.signals, strict=True)
        ]


def fitted(cases: Sequence[Case]) -> Signals:
    """Maximise the likelihood that a defect falls on its lines, among those of its change."""
    import numpy as np

    tables = [np.array(case.table) for case in cases if case.table]
    powers = np.zeros(len(POWERS))
    for _ in range(8):
        slope, curve = -RIDGE * powers, RIDGE * np.eye(len(powers))
        for table in tables:
            signals, defects = table[:, :-1], table[:, -1]
            chance = np.exp(signals @ powers)
            chance /= chance.sum()
            centred = signals - chance @ signals
            slope += defects @ centred
            curve += defects.sum() * (centred.T * chance) @ centred
        powers += np.linalg.solve(curve, slope)
    return Signals(*(round(float(power), 2) for power in powers))


def source_first_at_random(case: Case) -> list[Unit]:
    shuffled = Random(0).sample(case.units, len(case.units))
    return sorted(shuffled, key=lambda unit: not is_source_code(unit.path))


def report(label: str, cases: Sequence[Case], ranker: Callable[[Case], list[Unit]]) -> None:
    total = sum(len(case.defects) for case in cases)
    reach: Counter[float] = Counter()
    as_sent: Counter[float] = Counter()
    for case in cases:
        order = ranker(case)
        for share in SHARES:
            reach[share] += case.reached(case.affordable(order, share))
            as_sent[share] += case.reached(fit(order, int(share * case.size)))
    first, second = (" / ".join(f"{n[s] / total:.1%}" for s in SHARES) for n in (reach, as_sent))
    print(f"{label}: {len(cases)} changes, {total} defects, {first}; as sent {second}")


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
        report(name, cases, lambda case: case.ranked(POWERS))
        report(f"{name}, source first at random", cases, source_first_at_random)
    if arguments.fit:
        every = [case for cases in sets.values() for case in cases]
        print(fitted(every))
        without = {
            name: fitted([case for case in every if case.repository != name])
            for name in {case.repository for case in every}
        }
        for name, cases in sets.items():
            label = f"{name}, own repository left out"
            report(label, cases, lambda case: case.ranked(without[case.repository]))


if __name__ == "__main__":
    main()
