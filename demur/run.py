"""A run, from a change to its published review."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import anyio

from demur.assignment import Assignment
from demur.budget import Watcher
from demur.calls import Provider
from demur.context.instructions import load_instructions
from demur.errors import HostError
from demur.holds import Hold, Store
from demur.journal import Journal
from demur.passes.carry import carry, dismiss
from demur.passes.case import Case
from demur.passes.lint import lint
from demur.passes.paid import run_paid_passes
from demur.passes.synthesis import synthesise
from demur.report.model import Report

# A cancelled job is sent SIGINT, and killed after seven and a half seconds.
SECONDS_TO_SETTLE = 6


class Host(Store, Protocol):
    async def publish(self, report: Report) -> None: ...


async def review(
    assignment: Assignment, host: Host, provider: Provider, journal: Journal, watch: Watcher
) -> Report:
    async with open_case(assignment, host, provider, journal, watch) as case:
        carry(case)
        if "lint" in case.config.review.stages:
            lint(case)
        dismiss(case)
        worst_case = await run_paid_passes(case)
        if case.hold.written:
            with suppress(HostError):  # at worst the review misses an overlapping run's news
                await case.hold.refresh()
        report = await synthesise(case, worst_case)
        await host.publish(report)
    return report


@asynccontextmanager
async def open_case(
    assignment: Assignment, store: Store, provider: Provider, journal: Journal, watch: Watcher
) -> AsyncIterator[Case]:
    """Read what earlier runs left. However the run ends, settle what it spent."""
    for model in assignment.config.models.configured().values():
        assignment.prices.at(model, journal.started)
    hold = Hold(store, assignment.config.budget, journal)
    await hold.refresh()
    paths = [unit.path for unit in assignment.change.units]
    instructions = await load_instructions(assignment.trusted, paths)
    try:
        yield Case(assignment, instructions, hold, journal, provider, watch)
        await hold.settle()
    finally:
        with anyio.move_on_after(SECONDS_TO_SETTLE, shield=True), suppress(HostError):
            await hold.settle()
