"""`/demur` commands, from people with write access."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from demur.action.events import Command
from demur.action.visit import Visit
from demur.amount import NOTHING, total
from demur.assignment import Question
from demur.errors import MissingKey, UnknownOutcome
from demur.holds import Hold
from demur.hosts.github import threads
from demur.hosts.provider import open_provider
from demur.passes.ask import Ask
from demur.pricing import cap_usd, usd
from demur.rehearsal import rehearse
from demur.report.accounting import describe_cap
from demur.report.estimate import estimate_markdown
from demur.report.markdown import bullets
from demur.report.words import code, counted, prose
from demur.run import open_case

HELP = """\
Commands, for people with write access:

| Command | Effect |
|---|---|
| `/demur review` | Review what is still owed |
| `/demur review full` | Review everything again, and pay for it again |
| `/demur estimate` | Price a review, without running it |
| `/demur spend` | Show what this pull request has cost |
| `/demur ask <question>` | Answer a question, under the same cap |
| `/demur dismiss <id>` | Close a finding; in its thread the id may be left out |
| `/demur budget <usd>` | Raise this pull request's cap |
| `/demur pause`, `/demur resume` | Stop and restart reviews on push |"""

NO_CALL = "no model was called for this command; `/demur review` takes up what is owed"
_DOLLARS = re.compile(r"\$?(\d{1,9}(?:\.\d{1,6})?)")


async def obey(visit: Visit, command: Command) -> int:
    if not visit.pull.is_open and command.name in ("review", "budget", "pause", "resume"):
        return await _reply(visit, command, "This pull request is closed, so nothing was done.")
    return await _HANDLERS.get(command.name, _help)(visit, command)


async def _help(visit: Visit, command: Command) -> int:
    unknown = f"There is no command {code(command.name[:40])}. " * (command.name != "help")
    return await _reply(visit, command, unknown + HELP)


async def _review(visit: Visit, command: Command) -> int:
    visit.assignment.afresh = _words(command)[:1] == ["full"]
    return await visit.review()


async def _estimate(visit: Visit, command: Command) -> int:
    return await _reply(
        visit, command, estimate_markdown(await rehearse(visit.assignment, visit.host))
    )


async def _spend(visit: Visit, command: Command) -> int:
    hold = Hold(visit.host, visit.assignment.config.budget, visit.journal)
    await hold.refresh()
    entries = [entry for entry in hold.ledger.entries.values() if entry.usd or entry.tokens]
    spent, runs = total(entry.amount for entry in entries), counted(len(entries), "run")
    lines = [f"Cumulative spend for this pull request: {usd(spent.usd)} in {runs}"]
    if held := [entry.amount for entry in entries if entry.ended is None]:
        lines.append(f"Of that, {usd(total(held).usd)} is held by runs that have not settled")
    now = visit.journal.started
    lines += [describe_cap(cap, cap.used(NOTHING), "pull request", now) for cap in hold.caps()]
    return await _reply(visit, command, "\n".join(bullets(lines)))


async def _dismiss(visit: Visit, command: Command) -> int:
    # A skipped run stores nothing, so its free-stage findings are found again.
    free = await rehearse(replace(visit.assignment, skip=NO_CALL), visit.host)
    known = {*visit.ledger.findings, *(finding.id for finding in free.findings)}
    words = _words(command)
    ids = [word for word in words if word in known] or [_finding_of_thread(visit, command)]
    if not (ids := [each for each in ids if each in known]):
        named = f" {code(words[0][:40])}" if words else ""
        return await _reply(
            visit, command, f"There is no finding{named} here. The review gives each one's id."
        )
    visit.assignment.dismissals |= dict.fromkeys(ids, command.by)
    return await _republish(
        visit, f"Dismissed by {prose(command.by)}: {', '.join(map(code, ids))}."
    )


async def _budget(visit: Visit, command: Command) -> int:
    budget = visit.assignment.config.budget
    if not (asked := _DOLLARS.fullmatch("".join(_words(command, r"\S+")[:1]))):
        problem = "Give the new cap in dollars, as in `/demur budget 7.50`."
    elif budget.per_pr_usd is None or Decimal(asked[1]) <= budget.per_pr_usd:
        problem = "The configured cap is already that high. This command can only raise it."
    elif Decimal(asked[1]) > budget.raise_up_to_usd:
        most = cap_usd(max(budget.raise_up_to_usd, budget.per_pr_usd))
        problem = f"The cap stays: `budget.raise_up_to_usd` in demur.toml allows at most {most}."
    else:
        visit.journal.choose("budget", asked[1], command.by)
        raised = (
            f"{prose(command.by)} raised this pull request's cap to {cap_usd(Decimal(asked[1]))}"
        )
        return await _republish(visit, f"{raised}. `/demur review` takes up what is owed.")
    return await _reply(visit, command, problem)


async def _pause(visit: Visit, command: Command) -> int:
    journal, pausing = visit.journal, command.name == "pause"
    journal.choose("paused", "yes" if pausing else "", command.by)
    journal.must_record = True
    journal.headline = (
        "Reviews on push are paused until `/demur resume`."
        if pausing
        else "Reviews resume with the next push. `/demur review` starts one now."
    )
    await Hold(visit.host, visit.assignment.config.budget, journal).settle()
    visit.runner.output(spend_usd=0)
    return 0


async def _ask(visit: Visit, command: Command) -> int:
    assignment, journal = visit.assignment, visit.journal
    if not command.argument:
        return await _reply(visit, command, "Put the question after the command: `/demur ask why?`")
    if not (model := assignment.config.models.deep):
        return await _reply(
            visit, command, "No model is configured: add `[models.deep]` to demur.toml."
        )
    if problem := visit.key_problem():
        raise MissingKey(problem)
    journal.headline = "demur is answering a question."
    async with (
        open_provider(assignment.config, assignment.prices, visit.runner.environ) as provider,
        open_case(assignment, visit.host, provider, journal, visit.watch) as case,
    ):
        ask = Ask(case, model, Question(command.argument, _finding_of_thread(visit, command)))
        await ask.run()
        cause = ask.problem or "what is left under the cap does not pay for an answer"
        paragraphs = ask.text.splitlines() if ask.answered else [f"No answer: {cause}."]
        read = f"Read {sum(unit.changed for unit in ask.units):,} changed lines. " * ask.answered
        footer = f"<sub>{read}This cost {usd(journal.spent.usd)}, under the same cap.</sub>"
        text = "\n\n".join([*filter(None, map(prose, paragraphs)), footer])
        await _reply(visit, command, f"**demur:** {text}")
    return int(bool(case.gate.failure))


async def _republish(visit: Visit, reply: str) -> int:
    """The reply is the run's own record, so the change outlives an edit of the review."""
    visit.journal.must_record, visit.journal.headline = True, reply
    visit.assignment.skip = NO_CALL
    return await visit.review()


async def _reply(visit: Visit, command: Command, markdown: str) -> int:
    visit.runner.summarise(markdown)
    visit.runner.output(spend_usd=f"{visit.journal.spent.usd:f}")
    with suppress(UnknownOutcome):  # it may have been posted, and the summary has it anyway
        if command.thread:
            await visit.conversation.reply_inline(command.thread, markdown)
        else:
            await visit.conversation.comment(markdown)
    return 0


def _words(command: Command, pattern: str = r"\w+") -> list[str]:
    return re.findall(pattern, command.argument.partition("\n")[0].lower())


def _finding_of_thread(visit: Visit, command: Command) -> str:
    known = threads.by_finding(visit.host.listing.threads).items()
    return next((finding for finding, thread in known if thread.first.id == command.thread), "")


_HANDLERS: dict[str, Callable[[Visit, Command], Awaitable[int]]] = {
    "review": _review,
    "estimate": _estimate,
    "spend": _spend,
    "dismiss": _dismiss,
    "budget": _budget,
    "pause": _pause,
    "resume": _pause,
    "ask": _ask,
}
