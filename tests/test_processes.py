"""The cap across real processes: killed, signalled and simultaneous."""

import json
import signal
from decimal import Decimal

import pytest

from tests.support import reviewer
from tests.support.processes import (
    Trap,
    finish,
    post_holds_together,
    start_action,
    start_cli,
    whole_ceiling,
)
from tests.support.world import module

BUG = "first = prices[0]  # BUG blocker: Indexes an empty list"
FILES = {f"part{n}/cart{n}.py": module(f"cart{n}", 30, BUG) for n in range(3)}
LIMITS = {"max_input_bytes": 10_000, "max_tokens": 2000, "concurrency": 1}
# A deep dive reserves about $0.05, and is billed about $0.04.
ONE_DIVE, TWO_DIVES = Decimal("0.06"), Decimal("0.11")


@pytest.fixture
def dear(world):
    """A provider that bills nearly all that it can, so that any uncounted call shows."""
    world.provider.answer = whole_ceiling
    world.provider.count_tokens = lambda text: len(text.encode())
    cap(world, per_pr_usd=5)
    return world


def cap(world, **budget):
    budget = {key: str(value) for key, value in budget.items()}
    world.configure(triage=False, budget=budget, limits=LIMITS, review={"stages": ["deep"]})


def times_asked(world):
    """For each file, the number of deep dives that were sent its planted line."""
    paths = [x["path"] for call in world.calls("dive") for x in reviewer.planted(call.text)]
    return sorted(map(paths.count, FILES))


def kill_mid_call(world, start, **options):
    with Trap.on_provider(world, after=0) as trap:
        process = start(world, **options)
        trap.wait()
        process.kill()
        finish(process)


def test_killing_the_action_mid_call_again_and_again_never_passes_the_cap(dear):
    cap(dear, per_pr_usd=TWO_DIVES)
    dear.open(FILES)
    for _ in range(2):
        kill_mid_call(dear, start_action, run_id=7)

    last = dear.act(run_id=7)

    assert len(dear.provider.requests) == 2
    assert ONE_DIVE < dear.provider.bill <= Decimal(last.outputs["cumulative_usd"]) <= TWO_DIVES
    assert "held by 2 unsettled runs" in dear.body
    assert dear.check.conclusion == "neutral"


def test_three_actions_that_all_saw_an_empty_ledger_buy_what_one_could(dear):
    cap(dear, per_pr_usd=ONE_DIVE)
    dear.open(FILES)
    post_holds_together(dear, 3)

    processes = [start_action(dear, run_id=7) for _ in range(3)]

    for process in processes:
        finish(process)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert 0 < dear.provider.bill <= ONE_DIVE
    assert [comment.is_minimized for comment in dear.pull.comments] == [True] * 3
    assert Decimal(dear.act().outputs["cumulative_usd"]) == dear.provider.bill


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signalled_action_settles_and_its_answers_are_not_bought_again(dear, number):
    dear.open(FILES)
    with Trap.on_provider(dear, after=1) as trap:
        process = start_action(dear)
        trap.wait()
        process.send_signal(number)
        log = finish(process)
    assert "stopped by a signal" in log
    assert "Settled" in dear.pull.comments[0].body

    run = dear.act()

    assert times_asked(dear) == [1, 1, 2]  # twice only for the call that was cut off
    assert run.outputs["blockers"] == "3"
    assert "unsettled" not in dear.body
    assert Decimal(run.outputs["cumulative_usd"]) >= dear.provider.bill


def test_a_signal_while_github_hangs_settles_beside_the_edit_that_lands_later(dear):
    dear.open(FILES)
    with Trap.on_github(dear, "PATCH") as trap:
        process = start_action(dear)
        trap.wait()
        process.terminate()
        finish(process)
        assert "Settled" in dear.pull.comments[1].body

    run = dear.act()

    assert dear.pull.comments[0].edited_at
    assert times_asked(dear) == [1, 1, 1]
    assert run.outputs["blockers"] == "3"
    assert Decimal(run.outputs["cumulative_usd"]) == dear.provider.bill


def test_a_run_records_a_hold_that_is_deleted_after_it_saw_it(dear):
    dear.open(FILES)
    kill_mid_call(dear, start_action)
    [hold] = dear.pull.comments

    def delete_the_hold(request):
        if hold in dear.pull.comments:
            hold.delete()
        return whole_ceiling(request)

    dear.provider.answer = delete_the_hold
    dear.act()

    assert Decimal(dear.act().outputs["cumulative_usd"]) >= dear.provider.bill


def test_an_interrupted_command_keeps_its_answers(dear):
    dear.open(FILES)
    with Trap.on_provider(dear, after=1) as trap:
        process = start_cli(dear)
        trap.wait()
        process.send_signal(signal.SIGINT)
        finish(process)

    run = dear.cli("review", "--format", "json")

    assert times_asked(dear) == [1, 1, 2]
    assert len(run.json["findings"]) == 3


def test_a_killed_command_counts_in_full_against_its_branch(dear):
    cap(dear, per_pr_usd=ONE_DIVE)
    dear.open(FILES)
    kill_mid_call(dear, start_cli)

    dear.cli("review")

    assert len(dear.provider.requests) == 1


def spends_of(processes):
    return [Decimal(json.loads(finish(process))["spend_usd"]) for process in processes]


def test_simultaneous_commands_share_the_cap_of_their_branch(dear):
    cap(dear, per_pr_usd=TWO_DIVES)
    dear.open(FILES)
    dear.provider.latency = 0.5

    spends = spends_of([start_cli(dear) for _ in range(3)])

    assert 0 < dear.provider.bill == sum(spends) <= TWO_DIVES


def test_simultaneous_commands_on_different_changes_share_the_month(dear):
    cap(dear, per_month_usd=TWO_DIVES)
    dear.provider.latency = 0.5
    diffs = [dear.folder / f"{number}.diff" for number in range(3)]
    for diff in diffs:
        files = {f"{name}.py": module(f"{name}{diff.stem}", 30) for name in ("cart", "till")}
        dear.open(files, branch=f"change{diff.stem}")
        diff.write_text(dear.repo.git("diff", "main") + "\n")

    spends = spends_of([start_cli(dear, "--diff", diff) for diff in diffs])

    assert 0 < dear.provider.bill == sum(spends) <= TWO_DIVES
