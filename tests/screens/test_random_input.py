"""No burst of keys and clicks ends the console. DEVCONSOLE_TEST_INPUTS makes a longer run."""

import asyncio
import os
import random

import pytest
from textual import events

from console.app import ConsoleApp
from console.modes.replay import ReplaySession
from console.recording.reader import Recording
from console.sources.demo.scenarios import SCENARIOS
from tests.cluster import eventually

INPUTS = int(os.environ.get("DEVCONSOLE_TEST_INPUTS", "200"))
KEYS = [
    *"123456jkgGfsiRScuDPxlpdyCmnNqbEFJw",
    *["enter", "escape"] * 8,
    *("tab", "space", "up", "down", "left", "right", "shift+left", "shift+right", "pagedown", "backspace"),
    *("slash", "colon", "question_mark", "plus", "minus", "ctrl+p"),
]


@pytest.fixture(autouse=True)
def no_quitting(monkeypatch):
    monkeypatch.setattr(ConsoleApp, "_leave", lambda *_: None)


def click(app, dice):
    x, y = dice.randrange(app.size.width), dice.choice([1, app.size.height - 1, dice.randrange(app.size.height)])
    for event in (events.MouseDown, events.MouseUp):
        app.post_message(event(None, x, y, 0, 0, 1, False, False, False, screen_x=x, screen_y=y))


async def mash(user, seed):
    dice, sent = random.Random(seed), 0
    while sent < INPUTS and not user.app.crash:
        for _ in range(burst := dice.choice([1, 1, 2, 3, 6])):
            if dice.random() < 0.15:
                click(user.app, dice)
            else:
                user.types_ahead(*[dice.choice(KEYS)] * dice.choice([1, 1, 2]))
        sent += burst
        await asyncio.sleep(dice.choice([0, 0.01, 0.03]))
        await eventually(lambda: user.app.crash or not user.app.message_queue_size, what="the keys to be read")
    await user.sees()
    assert user.app.is_running


@pytest.mark.timeout(120 + INPUTS // 5)
@pytest.mark.parametrize("seed", [1, 2])
async def test_the_demo(demo, seed):
    async with demo(*SCENARIOS, size=(100, 30)) as user:
        await mash(user, seed)


@pytest.mark.timeout(120 + INPUTS // 5)
@pytest.mark.parametrize("seed", [3, 4])
async def test_a_replay(demo, console, tmp_path, seed):
    async with demo(*SCENARIOS, record=True, record_to=tmp_path / "run") as user:
        profiles = user.session.profiles
        await user.press("m", "a", "enter")
    async with console(ReplaySession(Recording(tmp_path / "run"), profiles), (100, 30)) as user:
        await mash(user, seed)
