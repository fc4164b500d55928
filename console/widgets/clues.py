"""What a close look at one job has found, on the job's page."""

import asyncio

from rich.text import Text

from console.inquiry.answer import Inquiry
from console.inquiry.subject import Subject
from console.model.statuses import JobKey
from console.views.briefing import Part
from console.views.details.pod import Why
from console.views.labelled import labelled_lines
from console.widgets.readout import Readout
from console.widgets.screen_context import ScreenContext

LOOK_AGAIN = 60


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
        why, clues, advice, command = self._answer
        parts = [Part(each.label, each.text) for each in clues]
        # The box below has the verdict and its step, so only a better step is shown here.
        parts += [Part("Next", f"{advice} {command}")] * (advice != why.advice)
        return labelled_lines(self.screen_context.palette, parts, self.width, self.app.size.height // 3)
