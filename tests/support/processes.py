"""demur as real processes against a `World`, and a provider that can be caught mid-call."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support import reviewer
from tests.support.provider_server import CEILING, Answer
from tests.support.repo import isolated_git_env

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # only ends a test that would hang


def start_action(world, **options):
    return _start(world, [ROOT / "entrypoint.py"], world.action_env(**options))


def start_cli(world, *args, cwd=None):
    env = isolated_git_env() | world.keys | {"DEMUR_STATE_DIR": str(world.folder / "state")}
    config = "--config", world.folder / "demur.toml"
    return _start(world, ["-m", "demur", "review", "--format", "json", *config, *args], env, cwd)


def finish(process):
    """Its standard output."""
    return process.communicate(timeout=PATIENCE)[0]


def _start(world, args, env, cwd=None):
    process = subprocess.Popen(
        [sys.executable, *args],
        env=env | {"PYTHONPATH": str(ROOT)},
        cwd=cwd or world.repo.path,
        stdout=subprocess.PIPE,
        text=True,
    )
    world.enter_context(process)
    world.callback(process.kill)
    return process


def whole_ceiling(request, **options):
    return Answer(reviewer.review(request), output_tokens=CEILING, **options)


def post_holds_together(world, runs):
    """No run's first hold is posted until all have read a ledger without the others'."""
    together, arrived = threading.Barrier(runs, timeout=PATIENCE), []

    def wait_for_the_others(request):
        if request.method == "POST" and request.path.endswith("/comments") and len(arrived) < runs:
            arrived.append(request)
            together.wait()

    world.gh.before_request = wait_for_the_others


class Trap:
    """Catches one request, which then gets no reply for as long as the `with` block lasts."""

    def __init__(self):
        self.caught, self.released = threading.Event(), threading.Event()

    def wait(self):
        assert self.caught.wait(PATIENCE), "the request never came"

    @classmethod
    @contextmanager
    def on_provider(cls, world, after):
        """The call that follows `after` more answered ones. It is billed in full."""
        trap, number = cls(), len(world.provider.requests) + after + 1

        def answer(request):
            if len(world.provider.requests) != number:
                return whole_ceiling(request)
            trap.caught.set()
            return whole_ceiling(request, wait_for=trap.released)

        world.provider.answer = answer
        try:
            yield trap
        finally:
            trap.released.set()

    @classmethod
    @contextmanager
    def on_github(cls, world, method):
        """The first such request. It takes effect when it is released."""
        trap = cls()

        def hang(request):
            if request.method == method and not trap.caught.is_set():
                trap.caught.set()
                trap.released.wait(PATIENCE)

        world.gh.before_request = hang
        try:
            yield trap
        finally:
            trap.released.set()
