"""One change, rehearsed with no cap and under each of several."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from demur.assignment import Assignment
from demur.config import Budget
from demur.rehearsal import rehearse
from demur.report.model import Report


class Outcome(NamedTuple):
    usd: Decimal
    rungs: tuple[str, ...]
    lines: int
    reviewed: int


class Trial(NamedTuple):
    number: int
    title: str
    uncapped: Outcome
    capped: Mapping[Decimal, Outcome]


async def try_caps(number: int, assignment: Assignment, caps: Sequence[Decimal]) -> Trial:
    free = await _rehearse_under(None, assignment)
    capped = dict.fromkeys(caps, _outcome(free))
    for cap in sorted(caps):
        if cap and cap >= free.worst_case.usd:
            break
        report = await _rehearse_under(cap, assignment)
        capped[cap] = _outcome(report)
        if not report.bound_by and capped[cap] == _outcome(free):
            break  # it refused nothing, so no higher cap would
    return Trial(number, assignment.title, _outcome(free), capped)


async def _rehearse_under(cap: Decimal | None, assignment: Assignment) -> Report:
    # In place, as a copy would rank the diff's hunks again.
    assignment.config = assignment.config.model_copy(update={"budget": Budget(per_pr_usd=cap)})
    return await rehearse(assignment)


def _outcome(report: Report) -> Outcome:
    rungs, coverage = tuple(sorted(map(str, report.digest.rungs))), report.coverage
    return Outcome(report.spent.usd, rungs, coverage.total, coverage.reviewed)
