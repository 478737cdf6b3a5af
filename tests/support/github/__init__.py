"""The tests' GitHub: a stateful loopback server over a real git repository.

    repo = Repo(tmp_path / "shop")
    repo.commit({"cart.py": "total = 0\\n"})
    repo.commit({"cart.py": "total = 1\\n"}, branch="feature")

    with GitHubServer(repo.path, extra_files={"demur.toml": config}) as gh:
        pull = gh.open_pull("main", "feature")
        gh.fail("POST", r"/reviews$", status=502, after_effect=True)
        run_the_action(gh.action_env(pull, tmp=tmp_path))
        assert [review.state for review in pull.reviews] == ["COMMENTED"]
        assert gh.check_runs[-1].conclusion == "success"

Clients reach it at `gh.url` (or `gh.url + "/api/v3"`) with `gh.workflow_token`, `gh.fork_token`,
`gh.pat` or `gh.contents_write_token`. Whatever departs from GitHub's published descriptions, or
is not served, lands in `gh.violations` and is raised when the block ends. Each token has
GitHub's 1,000 requests an hour; a long sweep raises `gh.limits.requests_per_hour`.
"""

from .people import Token, User
from .pulls import Pull
from .records import CheckRun, Comment, InlineComment, Review, Status, Thread
from .server import GitHubServer
from .wire import Request

__all__ = [
    "CheckRun",
    "Comment",
    "GitHubServer",
    "InlineComment",
    "Pull",
    "Request",
    "Review",
    "Status",
    "Thread",
    "Token",
    "User",
]
