from contextlib import asynccontextmanager

import pytest
from textual import events

from console.app import ConsoleApp
from console.config import Config, load_profiles
from console.modes.live import Options, open_demo
from console.views.theme import load_themes
from tests.cluster import eventually


class User:
    """Someone at the console, who presses keys and reads the screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot, self.session = app, pilot, app.screen_context.session
        self.press, self.click = pilot.press, pilot.click

    @property
    def picture(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def lines(self):
        return [" ".join(line.split()) for line in self.picture.splitlines()]

    @property
    def text(self):
        """Without borders and line breaks, so that a phrase is found wherever it wraps."""
        return " ".join(line.strip("│▌ ") for line in self.lines)

    async def sees(self, *phrases):
        try:
            await eventually(lambda: self.app.crash or all(phrase in self.text for phrase in phrases))
        except AssertionError:
            pytest.fail("\n".join([f"the screen does not show {phrases}:", *self.lines]))
        if self.app.crash:
            raise self.app.crash

    async def confirms(self):
        await eventually(lambda: getattr(self.app.screen, "plan", None), what="the plan")
        await self.may_answer()
        await self.press("tab", "enter")

    async def may_answer(self):
        await self.sees("ready · tab chooses")
        await eventually(lambda: self.app.focused, what="a button to have the focus")

    def types_ahead(self, *keys):
        """All at once, as from a paste or a slow link."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    @property
    def actions(self):
        return [moment.story for moment in self.session.timeline if hasattr(moment.story, "verb")]


@asynccontextmanager
async def at_the_console(session, size=(120, 40)):
    app = ConsoleApp(session, load_themes("dark")[0], "dark")
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(app, pilot)
    if app.crash:
        raise app.crash


@pytest.fixture
def console():
    return at_the_console


@pytest.fixture
def demo():
    @asynccontextmanager
    async def run(*scenarios, size=(120, 40), config=None, **options):
        async with open_demo(Options(config or Config(), load_profiles(), **options), scenarios) as session:
            await session.concluded(wait=False)
            async with at_the_console(session, size) as user:
                yield user

    return run
