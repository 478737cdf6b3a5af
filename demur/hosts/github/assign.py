"""A pull request, read into an assignment."""

from collections.abc import Sequence
from dataclasses import replace

from demur.assignment import Assignment
from demur.changes.model import Diff
from demur.hosts.github.api import Api
from demur.hosts.github.pull import BestEffort, GitHubCommit, Overview, rebuild_patches
from demur.hosts.settings import Settings, trusted_settings


async def assign(
    api: Api, overview: Overview, diff: Diff, settings: Settings | Sequence[str]
) -> Assignment:
    """`settings` is given, or is the paths at which the default branch may have a config."""
    pull = overview.pull
    head, trusted = GitHubCommit(api, pull.head), GitHubCommit(api, overview.default_branch)
    if not isinstance(settings, Settings):
        settings = await trusted_settings(trusted, head, diff, settings, not pull.is_fork)
    assignment = replace(
        settings.assignment(diff), title=pull.title, description=pull.description, trusted=trusted
    )
    assignment.head = BestEffort(head, assignment.notices)
    assignment.diff = await rebuild_patches(api, pull, diff, assignment.scope, head)
    return assignment
