"""This module computes the SVG coordinates of a chart of device counts. The HTML template draws the chart."""

import math
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from console.report.postmortem.incident import Incident, Series
from console.state.history import Sample

WIDTH, HEIGHT = 880, 190
LEFT, RIGHT, TOP, BOTTOM = 56, 830, 26, 164
MOST_TICKS = 7
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_LABEL_WIDTH = 100


class Mark(NamedTuple):
    position: float
    label: str


class Chart:
    width, height, left, right, top, bottom = WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM

    def __init__(self, incident: Incident, series: Series) -> None:
        self.series = series
        self._start, end = incident.window
        self._span = max(end - self._start, 1)
        self._highest = highest = max(1, *(max(sample.capacity, sample.allocatable) for sample in series.history))
        self.levels = [Mark(self._y(value), f"{value:,}") for value in sorted({0, highest // 2, highest})]
        self.blind = [(self._x(span.since), self._x(span.until or incident.ended)) for span in incident.blind]
        samples = self._thinned()
        self.capacity = self._steps([(sample.at, sample.capacity) for sample in samples])
        self.allocatable = self._steps([(sample.at, sample.allocatable) for sample in samples])
        self.area = f"{self.allocatable}V{BOTTOM}H{self._x(samples[0].at)}Z"
        self.lowest = min(sample.allocatable for sample in series.history)
        self.events = self._events(incident)

    def _x(self, at: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(1.0, max(0.0, (at - self._start) / self._span)), 1)

    def _y(self, value: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self._highest, 1)

    def _thinned(self) -> list[Sample]:
        """Returns at most two samples for each pixel of width: the lowest, so that a short dip shows, and the last."""
        kept: list[Sample] = []
        for _, group in groupby(self.series.history, key=lambda sample: int(self._x(sample.at))):
            samples = list(group)
            kept += dict.fromkeys([min(samples, key=lambda sample: sample.allocatable), samples[-1]])
        return kept

    def _steps(self, points: list[tuple[float, int]]) -> str:
        (at, value), *rest = points
        moves = "".join(f"H{self._x(at)}V{self._y(value)}" for at, value in rest)
        return f"M{self._x(at)} {self._y(value)}{moves}H{RIGHT}"

    @property
    def ticks(self) -> list[Mark]:
        days = 86400 * math.ceil(self._span / MOST_TICKS / 86400)
        step = next((step for step in _STEPS if self._span / step <= MOST_TICKS), days)
        form = "%H:%M:%S" if step < 60 else "%H:%M" if self._span < 86400 else "%m-%d %H:%M"
        times = range(math.ceil(self._start / step) * step, int(self._start + self._span) + 1, step)
        return [Mark(self._x(at), datetime.fromtimestamp(at, UTC).strftime(form)) for at in times]

    def _events(self, incident: Incident) -> list[Mark]:
        """Returns the chart's markers for the detection and each action. Markers that are close share one label."""
        resource = self.series.resource
        episodes = [episode for episode in incident.episodes if resource in episode.resources]
        nodes = {node for episode in episodes for node in episode.spans}
        moments = [(episode.opened, "detected") for episode in episodes[:1]]
        moments += [(each.started, each.intent.verb) for each in incident.actions if nodes & set(each.intent.nodes)]
        marks: list[Mark] = []
        for group in _crowds([Mark(self._x(at), label) for at, label in sorted(moments)]):
            labels = list(dict.fromkeys(mark.label for mark in group))
            marks += [Mark(group[0].position, ", ".join(labels[:2])), *(Mark(mark.position, "") for mark in group[1:])]
        return marks


def _crowds(marks: list[Mark]) -> list[list[Mark]]:
    crowds: list[list[Mark]] = []
    for mark in marks:
        if crowds and mark.position < crowds[-1][0].position + _LABEL_WIDTH:
            crowds[-1].append(mark)
        else:
            crowds.append([mark])
    return crowds
