"""Time `demur spend --repo` against the loopback GitHub: `python -m bench.spend [PULLS ...]`.

Each pull request has two runs of five calls, each run with its hold and its review, and three
comments by people.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from time import perf_counter

from demur import markers
from demur.calls import Usage
from demur.records import Call, Digest, Memory, Record
from tests.support.github import GitHubServer
from tests.support.github.people import ACTIONS_BOT
from tests.support.repo import Repo

RUNS, CALLS, CALL_USD = 2, 5, Decimal("0.0213")
START = datetime(2026, 1, 1, tzinfo=UTC)


def add_pull(gh: GitHubServer, at: datetime) -> None:
    gh.clock.set(at)
    pull, entries = gh.open_pull("main", "feature"), {}
    usage = Usage(5650, 1000)
    what = {"stage": "deep dive", "lens": "correctness", "model": "deep", "usage": usage}
    call = Call(at=at, usd=CALL_USD, tokens=sum(usage), reserved_usd=Decimal(1), **what)
    memory = Memory(reviewed={os.urandom(8).hex(): ("correctness",) for _ in range(20)})
    for _ in range(RUNS):
        run = os.urandom(8).hex()
        record = Record(
            id=run, revision=2, started=at, ended=at, calls=(call,) * CALLS, memory=memory
        )
        entries[run] = record.entry
        digest = Digest(run=run, entries=entries, memory=memory)
        pull.comment(ACTIONS_BOT, f"{markers.encode(record)}\nSettled.")
        pull.review(ACTIONS_BOT, f"{markers.encode(digest)}\n{'A finding. ' * 150}")
    for _ in range(3):
        pull.comment("contributor", "Thank you. " * 20)


def measure(repo: Repo, pulls: int) -> None:
    with GitHubServer(repo.path) as gh:
        for number in range(pulls):
            add_pull(gh, START + timedelta(hours=number))
        command = [sys.executable, "-m", "demur", "spend", "--repo", gh.name, "--format", "json"]
        env = {"GITHUB_API_URL": gh.url, "GITHUB_TOKEN": gh.pat}
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
        printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
        after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter() - started
    if Decimal(json.loads(printed)["total_usd"]) != pulls * RUNS * CALLS * CALL_USD:
        sys.exit("the total is wrong")
    own = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{pulls:,} pull requests: {len(gh.requests)} requests, {own:.1f} s of demur's CPU, "
        f"{seconds:.1f} s with the server's"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repo = Repo(Path(folder))
        repo.commit({"cart.py": "total = 0\n"})
        repo.commit({"cart.py": "total = 1\n"}, branch="feature")
        for pulls in map(int, sys.argv[1:] or ["5000"]):
            measure(repo, pulls)


if __name__ == "__main__":
    main()
