"""Random histories of pushes and mishaps, in which no finding is lost, doubled or paid for twice.

Any step can follow any other, so a failing history is shrunk by deleting steps.
"""

import json
import random
import re
from decimal import Decimal

import pytest

from demur import markers
from tests.support import reviewer
from tests.support.provider_server import Answer
from tests.support.world import module

TITLES = ["Overflows", "Leaks", "Races", "Hangs", "Truncates", "Crashes", "Misrounds", "Recurses"]
EDITS = [
    "plant",
    "fix",
    "rewrite",
    "shift",
    "crowd",
    "rename",
    "move",
    "delete",
    "revert",
    "rebase",
    "rerun",
]
MISHAPS = ["down", "recheck fails", "dive fails", "capped", "downgraded", "paused", "no run"]
ALLOWANCE = {"capped": 0, "downgraded": Decimal("0.02")}
OLD = module("old", 6)


def history(seed, length=12):
    """Steps of (edit, a number that picks what is edited, how the run after it goes)."""
    rng = random.Random(seed)
    edits = [
        "plant",
        "plant",
        *rng.choices([*EDITS, "fix", "rewrite", "move", "revert", "revert"], k=length - 2),
    ]
    runs = ["healthy"] * 6 + ["recheck fails"] * 2 + MISHAPS
    return [(edit, rng.randrange(1000), rng.choice(runs)) for edit in edits]


class Branch:
    """The pull request's files, as lists of lines."""

    def __init__(self, world):
        self.world, self.made, self.unused, self.past = world, 0, list(TITLES), []
        self.files = {"old.py": OLD.splitlines(), "cart.py": module("cart", 6).splitlines()}
        world.base({"old.py": OLD})
        world.open({"cart.py": module("cart", 6)})

    def bugs(self):
        rows = ((path, n, row) for path in self.files for n, row in enumerate(self.files[path]))
        return [(path, n, bug) for path, n, row in rows if (bug := reviewer.PLANTED.search(row))]

    def push(self, edit, pick):
        before, rng = self.files, random.Random(pick)
        self.past.append(before)
        self.files = {path: list(rows) for path, rows in before.items()}
        self.made += 1
        self._edit(edit, rng, f"{edit}_{self.made}")
        texts = {path: "\n".join(rows) + "\n" for path, rows in self.files.items()}
        if edit != "rerun":
            self.world.push(dict.fromkeys(before) | texts)

    def _edit(self, edit, rng, name):
        files, repo = self.files, self.world.repo
        path = rng.choice(sorted(files))
        rows = files[path]
        at = rng.randrange(len(rows) + 1)
        if edit == "plant" and self.unused:
            severity = rng.choice(["blocker", "blocker", "warning"])
            rows.insert(at, f"{name} = compute(items)  # BUG {severity}: {self.unused.pop()}")
        elif edit == "shift":
            rows[at:at] = module(name, rng.choice([1, 8])).splitlines()
        elif edit == "rename":
            files[f"{name}.py"] = files.pop(path)
        elif edit == "delete" and len(files) > 1:
            del files[path]
        elif edit == "revert":
            self.files = rng.choice(self.past[-3:])
        elif edit == "rebase":
            self.world.base({f"{name}.txt": f"{name}\n"})
            repo.git("rebase", "main", "feature")
        elif edit in ("fix", "rewrite", "crowd", "move") and self.bugs():
            home, n, bug = rng.choice(self.bugs())
            if edit == "move":
                row = files[home].pop(n)
                if path == home:
                    rows = files[f"{name}.py"] = module(name, 2).splitlines()
                rows.insert(at, row)
            elif edit == "crowd":
                files[home].insert(n, f"{name} = 0")
            else:
                files[home][n] = f"{name} = compute(items)" + f"  {bug[0]}" * (edit == "rewrite")


def model(mishap, repeats):
    """With `repeats` it reports known findings again, which the prompt asks it not to."""

    def answer(request):
        if mishap in ("down", f"{reviewer.kind_of(request)} fails"):
            return Answer(status=400)
        found = reviewer.review(request)
        known = [json.loads(x)["title"] for x in re.findall(r'^\{"id": .*', request.text, re.M)]
        if "findings" in found and not repeats:
            found["findings"] = [x for x in found["findings"] if x["title"] not in known]
        return found

    return answer


def run(world, mishap, repeats):
    world.provider.answer = model(mishap, repeats)
    spent = world.provider.bill
    cap = spent + ALLOWANCE[mishap] if mishap in ALLOWANCE else "unlimited"
    world.configure(budget={"per_pr_usd": str(cap)}, review={"lenses": ["correctness"]})
    if mishap == "paused":
        world.say("/demur pause")
    done = world.act()
    if mishap == "paused":
        world.say("/demur resume")
    return done


def open_findings(world):
    findings = markers.decode(world.reviews[-1].body).memory.findings
    return sorted((x.path, x.start_line, x.title) for x in findings if x.status == "open")


def play(world, steps, repeats):
    branch = Branch(world)
    for edit, pick, mishap in [*steps, ("rerun", 0, "healthy")]:
        branch.push(edit, pick)
        if mishap == "no run":
            continue
        run(world, mishap, repeats)
        if any(bug[1] == "blocker" for _, _, bug in branch.bugs()):
            assert world.check.conclusion != "success", "passed a blocker"
        for title in TITLES:
            assert sum(title in x.body for x in world.pull.threads) <= 1, "two threads"
    reviews = len(world.reviews)

    again = run(world, "healthy", repeats)

    planted = sorted((path, n + 1, bug[2]) for path, n, bug in branch.bugs())
    assert open_findings(world) == planted, "wrong findings"
    assert (again.spend, len(world.reviews)) == (0, reviews), "paid or posted again"


@pytest.mark.parametrize("seed", range(8))
def test_the_open_findings_are_the_planted_bugs_after_any_history(world, seed):
    play(world, history(seed), repeats=seed % 2)
