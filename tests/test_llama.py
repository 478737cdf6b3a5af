"""demur against a real llama.cpp server, whose small model talks nonsense but bills truly."""

import json
import os
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from tests.support.world import PRICES, config_text

SERVER = os.environ.get("DEMUR_TEST_LLAMA_URL")
KEY = {"DEMUR_LOOP_API_KEY": "loopback-key"}
SAMPLE = Path(__file__).parents[1] / "examples" / "sample.diff"
CEILING = 100

pytestmark = pytest.mark.skipif(
    not SERVER, reason="no llama.cpp server at DEMUR_TEST_LLAMA_URL; .ci/run starts one"
)


class Meter(ThreadingHTTPServer):
    """A proxy that keeps each request with the server's own reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.exchanges = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def billed(self):
        return [(asked, reply) for asked, reply in self.exchanges if "usage" in reply]

    @property
    def bill(self):
        return sum(cost(asked["model"], reply["usage"]) for asked, reply in self.billed)


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = httpx.post(
            SERVER + self.path,
            content=body,
            headers=self.headers.items(),
            timeout=500,
            trust_env=False,
        )
        self.server.exchanges.append((json.loads(body), reply.json()))
        self.send_response(reply.status_code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply.content)))
        self.end_headers()
        self.wfile.write(reply.content)

    def log_message(self, *_):
        pass


def cost(model, usage):
    if "prompt_tokens" in usage:
        cached = usage["prompt_tokens_details"]["cached_tokens"]
        tokens = (usage["prompt_tokens"] - cached, cached, 0, usage["completion_tokens"])
    else:
        tokens = usage["input_tokens"], usage["cache_read_input_tokens"], 0, usage["output_tokens"]
    prices = map(Decimal, PRICES[model])
    return sum(price * count for price, count in zip(prices, tokens, strict=True)) / 10**6


@pytest.fixture
def meter():
    with Meter() as meter:
        yield meter


@pytest.fixture
def review(world, meter):
    def run(protocol="openai", *, ceiling=CEILING, keys=KEY, **tables):
        tables = {"review": {"lenses": ["correctness"]}, "limits": {"max_tokens": ceiling}} | tables
        (world.folder / "demur.toml").write_text(
            config_text(meter.url, protocol=protocol, **tables)
        )
        return world.cli("review", "--diff", str(SAMPLE), "--format", "json", env=keys)

    return run


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_the_reported_spend_is_the_servers_usage_at_the_configured_prices(review, meter, protocol):
    report = review(protocol).json

    assert {asked["model"] for asked, _ in meter.billed} == {"cheap", "deep"}
    assert len(report["calls"]) == len(meter.billed)
    assert Decimal(report["spend_usd"]) == meter.bill > 0


def test_an_answer_that_the_ceiling_cuts_off_is_paid_for_and_is_no_review(review, meter):
    report = review(ceiling=2, triage=False).json

    assert {reply["choices"][0]["finish_reason"] for _, reply in meter.billed} == {"length"}
    assert Decimal(report["spend_usd"]) == meter.bill
    assert report["verdict"] != "success"
    assert report["coverage"]["reviewed"] == 0
    assert "shop/refunds.py" in {owed["path"] for owed in report["coverage"]["owed"]}


def test_a_key_that_the_server_refuses_fails_the_run_and_costs_nothing(review, meter):
    run = review(keys={"DEMUR_LOOP_API_KEY": "another-key"})

    assert meter.exchanges
    assert not meter.billed
    assert (run.status, Decimal(run.json["spend_usd"])) == (2, 0)
    assert "DEMUR_LOOP_API_KEY" in run.err
