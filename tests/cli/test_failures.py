"""What stops `demur review` and `demur estimate`, and what does not."""

from decimal import Decimal

import respx

from tests.providers.exchanges import chat_reply
from tests.support.world import module

CHANGE = {"cart.py": module("cart", bug="x = 1 / 0  # BUG blocker: Divides by zero")}
HOSTED = {"provider": "openai", "name": "gpt-9", "input_price": 1, "output_price": 1}


def test_an_estimate_fails_on_a_branch_that_breaks_the_config(world):
    world.base({"demur.toml": world.config})
    world.open({"demur.toml": world.config + "[budget]\nper_pr_uds = 1\n"})
    run = world.cli("estimate", config=False)
    assert run.status == 2
    assert "per_pr_uds" in run.err


def test_only_an_enabled_stage_needs_its_key(world):
    world.open(CHANGE)
    world.configure(**{"models.verify": HOSTED})
    assert world.cli("review").status == 2
    world.configure(**{"models.verify": HOSTED}, review={"stages": ["lint", "deep"]})
    run = world.cli("review")
    assert (run.status, run.err) == (1, "")
    world.push({"cart.py": module("cart", bug="x = 1")})
    run = world.cli("review")
    assert (run.status, run.err) == (1, "")
    assert "OPENAI_API_KEY is not set" in " ".join(run.out.split())


def test_a_dearer_service_tier_is_recorded_at_its_multiple(world):
    world.open(CHANGE)
    world.configure(triage=False, **{"models.deep": HOSTED})
    usage = {"prompt_tokens": 1000, "completion_tokens": 8000}
    with respx.mock() as router:
        router.route().respond(json=chat_reply() | {"service_tier": "priority", "usage": usage})
        run = world.cli("review", "--format", "json", env={"OPENAI_API_KEY": "k"})
    assert (run.status, Decimal(run.json["spend_usd"])) == (2, Decimal("0.018"))
