"""A second look at findings: to refute new ones, and to see whether old ones are fixed."""

import json
from collections.abc import Sequence

from demur.amount import Amount
from demur.bounds import HIDDEN_INPUT_TOKENS
from demur.budget import Purpose, Request
from demur.changes.model import Unit
from demur.changes.render import fit, render
from demur.changes.secrets import mask
from demur.config import Model
from demur.context.surroundings import gather
from demur.findings import LINT
from demur.passes import prompts
from demur.passes.answers import Answer, Recheck, Verification, one_each
from demur.passes.case import Case, Query, clip, name_some, prompt_for, size_of
from demur.records import Finding

MAX_BYTES = 32_000
BYTES_PER_FINDING = 4000
NEARBY_LINES = 20
MAX_SITES = 8
MAX_CURE = 8


class Verifier:
    def __init__(self, case: Case, model: Model) -> None:
        self._case, self._model = case, model
        self._bytes = min(MAX_BYTES, case.limits.max_input_bytes)
        self._batch = self._bytes // BYTES_PER_FINDING
        self._asked: set[str] = set()

    def one_call(self) -> Amount:
        """The worst case of the largest call: what is set aside before the dives."""
        prompt = prompt_for(prompts.VERIFY, {}, prompts.VERIFY_TASK, Verification)
        tokens = self._bytes + HIDDEN_INPUT_TOKENS
        return self._case.gate.price(Purpose("verify"), self._model, prompt, tokens).worst

    def due_for_recheck(self) -> list[Finding]:
        return [each for each in self._unasked() if self._may_be_fixed(each)]

    def unverified(self) -> list[Finding]:
        return [each for each in self._unasked() if not each.check and each.severity != "note"]

    def calls_for(self, findings: Sequence[Finding]) -> int:
        return -(-len(findings) // self._batch)

    async def recheck(self) -> None:
        await self._ask("recheck", self.due_for_recheck())

    async def verify(self, calls: int) -> int:
        """Make at most `calls` calls, and return how many were made."""
        return await self._ask("verify", self.unverified()[: calls * self._batch])

    def _unasked(self) -> list[Finding]:
        findings = self._case.findings.open()
        return [each for each in findings if each.lens != LINT and each.id not in self._asked]

    def _may_be_fixed(self, finding: Finding) -> bool:
        case = self._case
        if finding.seen == case.locator.version:
            return case.assignment.afresh and finding.id in case.hold.ledger.findings
        # A blocker stops a merge, so any push may have been its fix.
        if finding.severity == "blocker" or finding.id in case.said_fixed:
            return True
        place = case.locator.follow(finding)
        return place.site not in finding.sites if place else bool(finding.sites)

    async def _ask(self, stage: str, findings: list[Finding]) -> int:
        case = self._case
        batches = [findings[i : i + self._batch] for i in range(0, len(findings), self._batch)]
        nearby = [self._units_near(batch) for batch in batches]
        budgets = [min(case.limits.context_bytes, len(x) * BYTES_PER_FINDING) for x in batches]
        head, scope = case.assignment.head, case.assignment.scope
        surroundings = await gather(nearby, head, scope, budgets) if batches else []
        lost = [each for each in findings if not each.anchored and not scope.cause(each.path)]
        files = (
            await head.read(sorted({each.path for each in lost} & (await head.paths()).keys()))
            if lost
            else {}
        )
        queries = [
            self._query(stage, batch, units, _windows(batch, dict(files)) + text)
            for batch, units, text in zip(batches, nearby, surroundings, strict=True)
        ]
        await case.scheduler.run(queries)
        for batch, query in zip(batches, queries, strict=True):
            if query.started:
                self._asked.update(each.id for each in batch)
            if query.problem:
                case.journal.note(f"{query.request.purpose}: no verdict: {query.problem}")
        return sum(query.started for query in queries)

    def _units_near(self, findings: Sequence[Finding]) -> list[Unit]:
        def distance(unit: Unit) -> int:
            gaps = (
                max(unit.start_line - each.end_line, each.start_line - unit.end_line)
                if each.side == "RIGHT"
                else min(abs(line.old - each.start_line) for line in unit.lines)
                for each in findings
                if each.path == unit.path
            )
            return min(gaps, default=NEARBY_LINES + 1)

        paths = {each.path for each in findings}
        units = (unit for unit in self._case.change.units if unit.path in paths)
        return sorted((unit for unit in units if distance(unit) <= NEARBY_LINES), key=distance)

    def _query(
        self, stage: str, findings: list[Finding], nearby: list[Unit], surroundings: str
    ) -> Query[Answer]:
        case, rechecking = self._case, stage == "recheck"
        shape = one_each(Recheck if rechecking else Verification, len(findings))
        task = prompts.RECHECK_TASK if rechecking else prompts.VERIFY_TASK
        claims = "\n".join(_claim(number, each) for number, each in enumerate(findings, start=1))
        sections = {"Pull request": case.intent, "Findings": claims}
        room = self._bytes - size_of(prompt_for(prompts.VERIFY, sections, task, shape))
        evidence = list(dict.fromkeys([*nearby, *case.fresh])) if rechecking else nearby
        units = fit(evidence, room - min(len(surroundings.encode()), room // 3))
        sections["Diff"] = render(units)
        sections["Surrounding code"] = clip(surroundings, room - len(sections["Diff"].encode()))

        def take(_: Request, answer: Answer) -> None:
            for finding, verdict in zip(findings, dict(answer).values(), strict=True):
                if isinstance(verdict, Recheck):
                    self._take_recheck(finding, verdict, units)
                elif verdict.verdict == "refuted":
                    case.findings.update(finding.id, status="refuted")
                else:
                    case.findings.update(finding.id, check=verdict.verdict)

        paths = name_some(list(dict.fromkeys(each.path for each in findings)))
        prompt = prompt_for(prompts.VERIFY, sections, task, shape)
        return Query(case.gate, Purpose(stage, subject=paths), self._model, prompt, shape, take)

    def _take_recheck(self, finding: Finding, answer: Recheck, shown: Sequence[Unit]) -> None:
        case = self._case
        version = case.locator.version
        if answer.verdict == "fixed":
            fresh = set(case.fresh)
            cure = tuple(unit.fingerprint[:8] for unit in shown if unit in fresh)[:MAX_CURE]
            case.findings.update(finding.id, status="fixed", seen=version, cure=cure or (version,))
            return
        place = case.locator.follow(finding) or case.locator.find(
            answer.path, answer.quote, finding.start_line, shown
        )
        if place:
            sites = tuple(dict.fromkeys([*finding.sites, place.site]))[-MAX_SITES:]
            case.findings.update(finding.id, **place.fields(), sites=sites, replacement="")
        check = "confirmed" if answer.verdict == "open" else finding.check or "unsure"
        case.findings.update(finding.id, seen=version, check=check)


def _claim(number: int, finding: Finding) -> str:
    claim = {
        "path": finding.path,
        "line": finding.start_line,
        "quote": finding.quote,
        "claims": [f"{finding.title}: {finding.detail}", *finding.also],
    }
    return clip(
        f"finding_{number}: {json.dumps(claim, ensure_ascii=False)}", BYTES_PER_FINDING // 2
    )


def _windows(findings: Sequence[Finding], files: dict[str, str]) -> str:
    """The code as it is now, around findings whose own lines are not in the diff."""
    text = ""
    for finding in findings:
        if finding.path in files and not finding.anchored:
            first = max(finding.start_line - NEARBY_LINES, 1)
            rows = mask(files[finding.path]).splitlines()[
                first - 1 : finding.end_line + NEARBY_LINES
            ]
            text += f"## {json.dumps(finding.path)} line {first}\n" + "".join(
                f" {x}\n" for x in rows
            )
    return text
