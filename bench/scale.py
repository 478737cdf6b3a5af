"""Time, memory, requests and body sizes on very large, generated pull requests.

  pushes  200 pushes, each adding a file and editing another; every tenth brings a warning. The cap
          is raised so that every push is paid for and recorded
  files   300 and 3,000 files of 30 lines: on the defaults, then with the cap and deep_calls raised
          so that all are recorded, and a re-run of that
  lines   one new file of 2,000 and of 20,000 lines

Each goes through the action and the command line. The model answers at once, and tokens are
counted as bytes over four. "Growth" is the larger input's figure over the smaller's.

  python -m bench.scale [--cases pushes files lines]
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import machine
from bench.changes import Change, Push
from bench.harness import Run, Session
from bench.meter import at_fixed_length
from tests.support import reviewer
from tests.support.repo import Repo
from tests.support.world import module

DOORS = {"action": "demur", "review": "demur-cli", "estimate": "demur-cli"}
UNBOUND = "[budget]\nper_pr_usd = 1000\n[limits]\ndeep_calls = 500\n"
GROWTH = 10
LINES_PER_FUNCTION = 5

Row = dict[str, object]


def source(number: int, functions: int, has_bug: bool) -> str:
    bug = f"limit_{number} = rate_{number} / count  # BUG warning: Part {number} divides by zero"
    return module(f"part{number}", functions, bug * has_bug)


def build(folder: Path, commits: Sequence[dict[str, str]]) -> Change:
    repo = Repo(tempfile.mkdtemp(dir=folder))
    base = repo.commit({"README.md": "# Shop\n"})
    heads = [repo.commit(files, branch="feature") for files in commits]
    return Change(repo.path, tuple(Push(base, head) for head in heads))


def open_session(args: argparse.Namespace, tool: str, change: Change, config: str) -> Session:
    session = Session(args.venvs, tool, change, config)
    session.meter.answer = at_fixed_length(reviewer.review)
    session.meter.replay()
    session.push(0)
    session.lines(0)  # the server's own first diff is not demur's time
    return session


def row(session: Session, case: str, door: str, run: Run, smaller: Run | None = None) -> Row:
    process, pull = run.process, session.pull
    cells: Row = {
        "Case": case,
        "Through": door,
        "Wall, s": f"{process.seconds:.2f}",
        "CPU, s": f"{process.cpu_seconds:.2f}",
        "Peak, MiB": f"{process.peak_mib:.0f}",
        "Calls": len(run.calls),
    }
    if smaller:
        cpu = process.cpu_seconds / smaller.process.cpu_seconds
        cells["Growth: CPU, memory"] = (
            f"{cpu:.1f}x, {process.peak_mib / smaller.process.peak_mib:.1f}x"
        )
    if door != "action":
        return cells | {"Outcome": f"{json.loads(process.out)['coverage']['percent']}% reviewed"}
    bodies = {
        "review": [review.body for review in pull.reviews],
        "comment": [comment.body for comment in pull.comments],
        "check": [check.summary or "" for check in session.gh.check_runs],
    }
    largest = (max((len(text.encode()) for text in texts), default=0) for texts in bodies.values())
    return cells | {
        "GitHub requests": len(run.github),
        "Refused writes": sum(x.is_write and (x.status or 500) >= 400 for x in run.github),
        f"Largest {', '.join(bodies)}, bytes": " / ".join(f"{size:,}" for size in largest),
        "Outcome": session.gh.check_runs[-1].title,
    }


def pushes(args: argparse.Namespace, folder: Path) -> Iterator[Row]:
    commits = [
        {
            f"shop/part{n}.py": source(n, 3, n % 10 == 0),
            "shop/version.py": f"VERSION = compute_version({n})\n",
        }
        for n in range(args.pushes)
    ]
    change, tenth = build(folder, commits), max(args.pushes // GROWTH, 1)
    for door in (door for door in args.through if door != "estimate"):
        with open_session(args, DOORS[door], change, UNBOUND) as session:
            runs = [session.review()]
            yield row(session, "push 1", door, runs[0])
            for count in range(2, args.pushes + 1):
                session.push(count - 1)
                runs.append(session.review())
                if count in (tenth, args.pushes):
                    smaller = runs[tenth - 1] if count > tenth else None
                    yield row(session, f"push {count}", door, runs[-1], smaller)


def tenfold(
    args: argparse.Namespace, changes: dict[str, Change], config: str = ""
) -> Iterator[Row]:
    for door in args.through:
        smaller = None
        for case, change in changes.items():
            with open_session(args, DOORS[door], change, config) as session:
                run = session.cli("estimate") if door == "estimate" else session.review()
                yield row(session, case + ", unbound" * bool(config), door, run, smaller)
                if config and smaller and door != "estimate":
                    yield row(session, f"{case}, re-run", door, session.review())
                smaller = run


def files(args: argparse.Namespace, folder: Path) -> Iterator[Row]:
    changes = {
        f"{count:,} files": build(
            folder,
            [{f"shop/area{n // 30}/part{n}.py": source(n, 6, n % 100 == 0) for n in range(count)}],
        )
        for count in (args.files // GROWTH, args.files)
    }
    yield from tenfold(args, changes)
    yield from tenfold(args, changes, UNBOUND)


def lines(args: argparse.Namespace, folder: Path) -> Iterator[Row]:
    changes = {
        f"{count:,} lines": build(
            folder, [{"shop/all.py": source(0, count // LINES_PER_FUNCTION - 1, True)}]
        )
        for count in (args.lines // GROWTH, args.lines)
    }
    yield from tenfold(args, changes)


def main() -> None:
    cases = {"pushes": pushes, "files": files, "lines": lines}
    parser = machine.parser_for(__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--through", nargs="+", choices=DOORS, default=list(DOORS))
    for name, size in (("pushes", 200), ("files", 3000), ("lines", 20_000)):
        parser.add_argument(f"--{name}", type=int, default=size, help=f"(default: {size})")
    args = parser.parse_args()
    machine.isolate("bench.scale", args, ["demur"])
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for name in args.cases:
            machine.print_table(name.capitalize(), list(cases[name](args, Path(folder))))


if __name__ == "__main__":
    main()
