"""Takes the README's picture from the running demo: `make screenshot`."""

import asyncio
import re
from pathlib import Path

from console.app import ConsoleApp
from console.config import Config, load_profiles
from console.modes.live import Options, open_demo
from console.views.theme import load_themes


async def photograph() -> str:
    async with open_demo(Options(Config(), load_profiles()), ["driver", "unhealthy", "leader"]) as session:
        app = ConsoleApp(session, load_themes("dark")[0], "dark")
        async with app.run_test(size=(120, 32)) as pilot:
            await session.until(lambda: sum(bool(each.cause) for each in session.diagnosis.findings()) >= 2)
            await pilot.pause(1)
            return app.export_screenshot()


# The picture should not fetch a font from anywhere.
Path(__file__).with_suffix(".svg").write_text(
    re.sub(r"@font-face \{.*?\}", "", asyncio.run(photograph()), flags=re.DOTALL)
)
