"""What a test may adjust: GitHub's limits and its clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass
class Limits:
    """GitHub's own figures. Lower one to reach it with a small input."""

    pull_files: int = 3000
    pull_commits: int = 250
    compare_files: int = 300
    diff_files: int = 300
    diff_lines: int = 20_000
    patch_lines: int = 20_000
    patch_bytes: int = 500_000
    counts_without_patch: bool = True  # whether a large diff still has its line counts: unconfirmed
    contents_bytes: int = 1024 * 1024
    directory_entries: int = 1000
    tree_entries: int = 100_000
    graphql_blob_bytes: int = 512_000  # undocumented
    issue_comment_bytes: int = 262_144
    issue_comments: int = 2500
    review_characters: int = 65_536
    check_output_bytes: int = 65_535
    requests_per_hour: int = 1000  # for each token, REST and GraphQL apart


class Clock:
    """The real time until it is set or advanced; from then on it stands still."""

    def __init__(self):
        self._fixed = None

    def now(self):
        return self._fixed or datetime.now(UTC).replace(microsecond=0)

    def set(self, moment):
        self._fixed = parse_time(moment)

    def advance(self, **delta):
        self._fixed = self.now() + timedelta(**delta)


def parse_time(moment):
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).astimezone(UTC)


def stamp(moment):
    return moment and moment.strftime("%Y-%m-%dT%H:%M:%SZ")
