"""Earlier findings, brought up to the current diff at no cost."""

from demur.passes.case import Case
from demur.records import Finding


def carry(case: Case) -> None:
    present = {case.locator.version, *(unit.fingerprint[:8] for unit in case.change.units)}
    for finding in case.findings.all():
        place = case.locator.follow(finding)
        if not (place or case.assignment.continues):
            case.findings.forget(finding.id)
            continue
        update = place.fields() if place else {"anchored": False, "path": _path_now(case, finding)}
        is_back = place and place.site in finding.sites
        is_cured = finding.cure and present.issuperset(finding.cure)
        if finding.status == "fixed" and is_back and not is_cured:
            update["status"] = "open"  # its code was paid for, so no deep dive would find it again
        elif finding.status == "open" and not place and _was_withdrawn(case, finding):
            update |= {"status": "fixed", "cure": ()}
        if finding.id in case.assignment.dismissals and finding.status == "open":
            update |= {
                "status": "dismissed",
                "dismissed_by": case.assignment.dismissals[finding.id],
            }
        case.findings.update(finding.id, **update)


def _path_now(case: Case, finding: Finding) -> str:
    files = case.change.diff.files
    renamed = (file.path for file in files if file.old_path == finding.path)
    return finding.path if finding.path in case.locator.files else next(renamed, finding.path)


def _was_withdrawn(case: Case, finding: Finding) -> bool:
    """Its whole file has left the change, and nothing has come that could be the same code."""
    change = case.change
    saw_everything = not (case.assignment.skip or change.unread or change.diff.unlisted)
    left = bool(finding.sites) and _path_now(case, finding) not in case.locator.files
    return saw_everything and left and not case.fresh
