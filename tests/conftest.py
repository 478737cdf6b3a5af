import anyio
import pytest

from tests.support.world import World


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that demur asked for, none of which is waited out."""
    asked, sleep = [], anyio.sleep

    async def skip(seconds):
        asked.extend([seconds] * bool(seconds))
        await sleep(0)

    monkeypatch.setattr(anyio, "sleep", skip)
    return asked


@pytest.fixture
def world(tmp_path, pauses):
    with World(tmp_path) as world:
        yield world
