"""This module renders a postmortem. Every template expression is escaped automatically, so no template can forget."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from console.profiles import Profiles
from console.recording.reader import Recording
from console.report.postmortem import prose, sections
from console.report.postmortem.chapters import Choice, Postmortem
from console.report.postmortem.chart import Chart
from console.report.postmortem.document import postmortem_json
from console.report.postmortem.incident import Incident, Series
from console.text import phrases
from console.text.address import NO_CLUSTER, addressed
from console.views.charts import bars, lowest_per_slot
from console.views.details.finding import tree
from console.views.details.hardware import device_lines

MOST_ITEMS = 12
"""A list in a Markdown or HTML report shows at most this many items. The JSON report has all of them."""
SPARKLINE = 60
WIDEST_COLUMN = 72

# An underscore inside a word is no mark. Bare addresses become links on GitHub, and dollars mathematics.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)


class _Verbatim(str):
    """Marks a string as finished Markdown, which must not be escaped again."""


def _markdown(value: object) -> str:
    if isinstance(value, _Verbatim):
        return value
    line = _MARKDOWN.sub(r"\\\g<0>", phrases.clean(str(value)).strip())
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)


def _fenced(lines: Iterable[str]) -> _Verbatim:
    """Returns the lines as a Markdown code block, whose fence is longer than any run of backticks in the text."""
    body = "\n".join(map(phrases.clean, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return _Verbatim(f"{fence}text\n{body}\n{fence}")


def _aligned(table: sections.Table) -> _Verbatim:
    """Returns a Markdown table, padded to read well as plain text. One very long cell does not widen its column."""
    rows = [[_markdown(cell) for cell in row] for row in (table.titles, *table.rows)]
    widths = [max(len(cell) for cell in column if len(cell) <= WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    rule = ["-" * (width - 1) + "-:"[index in table.numbers] for index, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.rjust(widths[index]) if index in table.numbers else cell.ljust(widths[index])
            for index, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return _Verbatim("\n".join(map(line, [rows[0], rule, *rows[1:]])))


def _html(value: object) -> object:
    """Returns a template value as cleaned text for Jinja to escape. A macro's HTML, already escaped, is unchanged."""
    return value if hasattr(value, "__html__") else phrases.clean(str(value), limit=100_000)


def _sparkline(incident: Incident, series: Series) -> str:
    start, end = incident.window
    values = lowest_per_slot(series.history, end, end - start, SPARKLINE)
    line = bars(values, max(sample.capacity for sample in series.history))[0]
    return f"{phrases.moment(start, incident.started)} {line} {phrases.moment(end, incident.started)}"


def render_postmortem(recording: Recording, profiles: Profiles, output: str, choice: Choice | None = None) -> str:
    """Returns the text of the recording's postmortem in the format `output`, which is "md", "html" or "json"."""
    postmortem = Postmortem(recording, profiles, choice or Choice())
    if output == "json":
        # As ASCII, so that no control character from the cluster reaches the terminal.
        document = postmortem_json(postmortem.total, postmortem.chapters)
        return json.dumps(document, indent=2).replace("\x7f", "\\u007f") + "\n"
    environment = Environment(
        loader=PackageLoader("console.report.postmortem"),
        autoescape=output == "html",
        finalize=_html if output == "html" else _markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "count": phrases.count,
        "duration": phrases.duration,
        "listing": phrases.listing,
        "timestamp": phrases.timestamp,
        "time": partial(phrases.moment, beside=recording.header.started),
        "number": lambda value: "unknown" if value is None else f"{value:,}",
        "device_lines": device_lines,
        "tree": lambda chain: [lead + line for lead, line in tree(chain)],
        "fenced": _fenced,
        "sparkline": _sparkline,
        "aligned": _aligned,
        "addressed": partial(addressed, address=NO_CLUSTER),
        "chart": Chart,
    }
    environment.globals |= {"prose": prose, "sections": sections, "most": MOST_ITEMS}
    return environment.get_template(f"postmortem.{output}.jinja").render(postmortem=postmortem, total=postmortem.total)
