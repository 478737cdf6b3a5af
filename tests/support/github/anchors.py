"""GitHub's rules for where in a diff a comment may go."""

from .records import Thread


class BadAnchor(Exception):
    def __init__(self, field, problem):
        super().__init__(f"Pull request review thread {field.replace('_', ' ')} {problem}")
        self.field = f"pull_request_review_thread.{field}"
        self.problem = problem


def place(pull, commit_id, spec):
    """An empty thread at the place that a REST comment names, not yet part of `pull`."""
    file = pull.diff(commit_id).files.get(spec["path"])
    if file is None:
        raise BadAnchor("path", "is invalid")
    thread = Thread(pull=pull, id=pull.gh.next_id(), path=file.path, commit_id=commit_id)
    if spec.get("subject_type") == "file":
        return thread
    if file.is_too_large(pull.gh.limits):
        raise BadAnchor("path", "diff too large")
    end = _last_row(file, spec)
    thread.side, thread.original_line = end.anchor
    thread.original_position, thread.diff_hunk = end.position, file.hunk_up_to(end)
    if spec.get("start_line") is not None:
        start = file.rows.get((spec.get("start_side", thread.side), spec["start_line"]))
        if start is None or start.hunk != end.hunk:
            raise BadAnchor("start_line", "must be part of the same hunk as the line.")
        if start.position >= end.position:
            raise BadAnchor("start_line", "must precede the end line.")
        thread.start_side, thread.original_start_line = start.anchor
    return thread


def _last_row(file, spec):
    if spec.get("line") is None:
        for row in file.rows.values():
            if row.position == spec.get("position"):
                return row
        raise BadAnchor("position", "is invalid")
    row = file.rows.get((spec.get("side", "RIGHT"), spec["line"]))
    if row is None:
        raise BadAnchor("line", "must be part of the diff")
    return row
