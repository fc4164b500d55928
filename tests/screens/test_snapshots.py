"""The main screens, as text: on a fleet with cloud names, and on the recording of format 1 that is kept for ever."""

from pathlib import Path

import pytest

from console.app import POLL
from console.config import load_profiles
from console.model.observations import Note
from console.modes.replay import ReplaySession
from console.recording.reader import Recording
from tests.screens.cloud_fleet import cloud_fleet

RECORDING = Path(__file__).parents[1] / "fixtures/format-1.jsonl.zst"

SCREENS = {
    "devices": [],
    "node": ["j", "enter"],
    "findings": ["2"],
    "deadlock": ["2", "j", "enter"],
    "leaders": ["3"],
    "operators": ["4"],
    "timeline": ["5"],
    "help": ["question_mark"],
}
CLOUD_SCREENS = {
    "devices": [],
    "groups": ["b"],
    "findings": ["2"],
    "finding": ["2", "enter"],
    "leaders": ["3"],
    "operators": ["4"],
    "timeline": ["5"],
    "workloads": ["6"],
    "pods": ["6", "j", "enter"],
}
at_each_size = pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80x24", "120x40"])


async def picture_after(user, keys):
    await user.press("escape", "1", "g", *keys)
    earlier = None
    while earlier != (earlier := user.picture):
        await user.pilot.pause(2 * POLL)
    return earlier


@at_each_size
async def test_screens(console, snapshot, size):
    session = ReplaySession(Recording(RECORDING), load_profiles())
    session.playing = False
    await session.move_to(next(moment.at for moment in session.timeline if isinstance(moment.story, Note)))
    async with console(session, size) as user:
        for name, keys in SCREENS.items():
            assert await picture_after(user, keys) == snapshot(name=name)


@at_each_size
async def test_screens_with_cloud_names(console, snapshot, size):
    async with console(cloud_fleet().session, size) as user:
        for name, keys in CLOUD_SCREENS.items():
            assert await picture_after(user, keys) == snapshot(name=name)
