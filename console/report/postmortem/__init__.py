"""This package drafts a postmortem from a recording. docs/reports.md gives the method behind each figure."""

from console.report.postmortem.chapters import Choice
from console.report.postmortem.render import render_postmortem

__all__ = ["Choice", "render_postmortem"]
