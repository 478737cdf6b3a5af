"""Pack units into as few requests as will hold them, related files together, riskiest first."""

from collections import defaultdict
from collections.abc import Sequence

from demur.changes.model import Unit
from demur.changes.render import Page, place


def cluster(units: Sequence[Unit], max_bytes: int) -> list[tuple[Unit, ...]]:
    files: dict[str, list[Unit]] = defaultdict(list)
    for unit in sorted(units, key=by_risk):
        files[unit.path].append(unit)
    clusters: list[list[Unit]] = [[]]
    page = Page(max_bytes)
    for unit in (unit for group in files.values() for unit in group):
        if not page.add(unit):
            page = Page(max_bytes)
            clusters.append([])
            if not page.add(unit):
                page.room = 0
        clusters[-1].append(unit)
    ranked = [tuple(sorted(each, key=by_risk)) for each in clusters if each]
    return sorted(ranked, key=lambda each: by_risk(each[0]))


def by_risk(unit: Unit) -> tuple[float, tuple[str, int, int, int]]:
    return -unit.risk, place(unit)
