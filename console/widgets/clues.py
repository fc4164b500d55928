"""What a close look at one job has found, on the job's page."""

import asyncio
from textwrap import wrap

from rich.text import Text

from console.inquiry.answer import Inquiry
from console.inquiry.subject import Subject
from console.model.statuses import JobKey
from console.text.phrases import clean
from console.views.details.pod import Why
from console.views.marks import Cell
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

LOOK_AGAIN = 60
LABEL_WIDTH, LINES_A_CLUE = 11, 3


class Clues(Readout):
    def __init__(self, screen_context: ScreenContext, job: JobKey) -> None:
        super().__init__(screen_context)
        self._inquiry = Inquiry(self.session, Subject(job))
        self._answer = self._inquiry.answer()
        self._answered_at = 0

    @property
    def why(self) -> Why:
        return self._answer.why

    def on_mount(self) -> None:
        self.run_worker(self._keep_looking())

    async def _keep_looking(self) -> None:
        while True:
            if self.screen.is_active:
                await self._inquiry.look()
                self._answered_at = 0
                self.redraw()
            await asyncio.sleep(LOOK_AGAIN)

    def lines(self) -> list[Text]:
        if self._answered_at != (now := int(self.session.now())):
            self._answer, self._answered_at = self._inquiry.answer(), now
        why, clues, advice = self._answer
        # The box below has the verdict and its step, so only a better step is shown here.
        labelled = [(each.label, each.text) for each in clues] + [("Next", advice)] * (advice != why.advice)
        lines = []
        for label, text in labelled:
            width = max(LABEL_WIDTH, self.width - LABEL_WIDTH)
            wrapped = wrap(clean(text), width, max_lines=LINES_A_CLUE, placeholder=" …", break_on_hyphens=False)
            for number, line in enumerate(wrapped):
                lines.append(self.text(Cell(("" if number else label).ljust(LABEL_WIDTH), "accent"), line))
        return lines[: self.app.size.height // 3]
