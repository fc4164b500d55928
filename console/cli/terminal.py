"""Opening the console on a session, and saying afterwards where its recording is."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from shlex import quote
from time import monotonic

import msgspec

from console.app import ConsoleApp
from console.cli import crash
from console.cli.options import flag, live_options
from console.cli.outlet import outlet_of
from console.cli.process import say
from console.config import Config, load_config, load_profiles
from console.errors import ConsoleError
from console.model.observations import Trouble
from console.modes.live import LiveSession, open_demo, open_live
from console.modes.replay import ReplaySession
from console.recording.reader import Recording, is_recording
from console.session import Session
from console.views.theme import load_themes
from console.widgets.screen_context import ScreenContext

MOST_FAILURES, FAILURE_PERIOD = 3, 10.0


async def _see_through(screen_context: ScreenContext) -> None:
    """Waits for the running actions and prints their outcomes, after the screen has crashed for good."""
    for work in screen_context.running:
        say(f"The screen has failed. {work.plan.title} goes on; Ctrl-C cancels it.")
        await asyncio.wait([work.task] if work.task else [])
        if step := work.failure or work.latest:
            say(f"{work.plan.title} {step.outcome}: {step.text}")


async def _stop_without_terminal() -> None:
    """Raises SIGHUP in this process once its terminal has closed, since only the session's leader gets one."""
    while sys.stdin.isatty():  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    signal.raise_signal(signal.SIGHUP)


class Terminal:
    def __init__(self, config: Config) -> None:
        self._theme = flag("theme", config.theme)
        self._palettes, self._faults = load_themes(self._theme)
        self._config = config
        self._recordings: list[Path] = []

    async def show(self, session: Session, node: str = "") -> str | None:
        """Shows the console until the user leaves. Returns the context to switch to, if the user asked for one."""
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise ConsoleError("the console needs a terminal; `devconsole check` prints the same findings")
        if session.recorder:
            self._recordings.append(session.recorder.path)
        session.troubles.extend(self._faults)
        if isinstance(session, LiveSession):
            session.keep_investigating()
        palette, failures = self._palettes[self._theme], list[float]()
        screen_context = ScreenContext(session, palette, team_label=self._config.team_label, bell=self._config.bell)
        outlet = outlet_of(sys.stderr)
        while True:
            app = ConsoleApp(session, self._palettes, self._theme, node, screen_context, lambda: outlet.is_behind)
            watching = asyncio.create_task(_stop_without_terminal())
            context, node = await app.run_async(), ""
            watching.cancel()
            screen_context.lose_app()
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError  # Textual swallows it
            self._theme = app.theme if app.theme in self._palettes else self._theme
            if app.crash is None:
                return context
            failures = [*(at for at in failures if at > monotonic() - FAILURE_PERIOD), monotonic()]
            if len(failures) >= MOST_FAILURES:
                await _see_through(screen_context)
                raise app.crash
            session.observe(Trouble(f"The screen {crash.report(app.crash)}. Actions and the recording went on."))

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._recordings:
            say("This run is recorded. To see it again, or to draft its postmortem:")
            say(f"  devconsole replay {quote(str(path))}")
            say(f"  devconsole report {quote(str(path))}")


async def watch_cluster(node: str) -> int:
    options = live_options(record=True)
    if not sys.stdout.isatty():
        options = replace(options, record=False)  # it gets only as far as saying whether it can connect
    with Terminal(options.config) as terminal:
        fallback, failure = None, ""
        while True:
            async with AsyncExitStack() as stack:
                try:
                    session = await stack.enter_async_context(open_live(options))
                except ConsoleError as error:
                    # A switch that fails returns to the cluster that worked.
                    if fallback is None:
                        raise
                    options, fallback, failure = fallback, None, str(error)
                    continue
                if failure:
                    session.observe(Trouble(failure))
                context, node = await terminal.show(session, node), ""
            if context is None:
                return 0
            fallback, failure = replace(options, record_to=None), ""
            options = replace(fallback, flags=msgspec.structs.replace(options.flags, context=context))


async def watch_demo(scenarios: Sequence[str]) -> int:
    options = live_options(record=sys.stdout.isatty())
    with Terminal(options.config) as terminal:
        async with open_demo(options, scenarios) as session:
            await terminal.show(session)
    return 0


async def watch_file(path: Path, at: float | None) -> int:
    from console.cli.dumps import open_dump

    with Terminal(load_config()) as terminal:
        if not is_recording(path):
            await terminal.show(await open_dump(path, at))
            return 0
        session = ReplaySession(Recording(path), load_profiles(), flag("selector", ""))
        if at is not None:
            session.open_at(at)
        await terminal.show(session)
    return 0
