"""The review as plain text."""

from collections.abc import Iterable, Iterator

from demur.report import accounting
from demur.report.model import Report
from demur.report.words import plain

FILES_LISTED = 20


def review_text(report: Report) -> str:
    return "\n".join(_lines(report)) + "\n"


def listed(lines: Iterable[str]) -> list[str]:
    return [f"- {plain(line)}" for line in lines]


def _lines(report: Report) -> Iterator[str]:
    yield f"demur: {plain(report.title)}"
    yield accounting.headline(report)
    if report.summary:
        yield from ("", plain(f"{accounting.SUMMARY_LABEL} {report.summary}"))
    for finding in report.findings:
        facts = ", ".join([*accounting.labels(report, finding), finding.id])
        yield ""
        yield plain(
            f"{finding.path}:{finding.start_line}: {finding.severity}: {finding.title} ({facts})"
        )
        yield from (f"    {plain(text)}" for text in (finding.detail, *finding.also))
        yield from (f"    fix: {plain(row)}" for row in finding.replacement.splitlines())
    yield from ("", "Coverage and spend")
    yield from listed(note.text for note in report.notes)
    yield from listed(accounting.coverage_lines(report))
    omissions = [*report.coverage.owed, *report.out_of_scope]
    yield from (
        f"  {line}" for line in listed(map(accounting.describe_omission, omissions[:FILES_LISTED]))
    )
    if len(omissions) > FILES_LISTED:
        yield f"  - and {len(omissions) - FILES_LISTED:,} more, listed by --format json"
    yield from listed(f"Set aside: {claim}" for claim in report.discarded)
    yield from listed(accounting.spend_lines(report))
