"""What each format makes of hostile text, and of a large fleet."""

import json
from html.parser import HTMLParser
from itertools import islice, product
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from console.model.findings import Account, Evidence, Finding, RecentChange, Workload
from console.model.observations import ActionStep, Note, Trouble
from tests.report.postmortem.stage import START, Stage, kubelet_start, node, plugin, step

HOSTILE = [
    "</pre></td><script>alert(1)</script><img src=x onerror=alert(1)> &lt;",
    "[link](https://example.test) ![image](x) <https://example.test> www.example.test",
    "a | b **bold** _slanted_ `code` ~~gone~~ \\* {{ 7 * 7 }}",
    "```",
    "# heading",
    "1. item",
    "- item",
]


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: list[tuple[str, str | None]] = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data: str) -> None:
        self.text += data


def saying(folder: Path, text: str, *, several: bool = False) -> Stage:
    folder.mkdir()
    stage = Stage(folder, node("a", 110), plugin("a"), context=text)
    stage.lose("a", 100)
    evidence = ActionStep("restart a", "restart", text, "evidence", text, ("a",), (text, text))
    stage.at(140, Note(text, text), Trouble(text), replace(step("restart", ("a",), text=text), actor=text), evidence)
    stage.at(150, step("restart", ("a",), "failed", text))
    if several:
        said = {"title": text, "account": Account(text), "advice": text, "evidence": (Evidence(text, 0, text),)}
        changes = (RecentChange(START, text),)
        jobs = (Workload("Job", "ml", text, waiting=1),)
        stage.show(
            160,
            Finding(
                id="webhook-down/api", code="webhook-down", severity="warning", changes=changes, workloads=jobs, **said
            ),
        )
    stage.end(200)
    return stage


def page(stage: Stage, output: str) -> Page:
    report = stage.report(output)
    return Page(report if output == "html" else MarkdownIt().enable(["table", "strikethrough"]).render(report))


@pytest.mark.parametrize("output", ["md", "html"])
@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("text", HOSTILE)
def test_text_stays_text(text: str, several: bool, output: str, tmp_path: Path) -> None:
    plain = page(saying(tmp_path / "plain", "WORDS", several=several), output)
    hostile = page(saying(tmp_path / "hostile", text, several=several), output)
    assert hostile.tags == plain.tags
    assert hostile.text == plain.text.replace("WORDS", text)


def test_no_format_has_a_control_character(tmp_path: Path) -> None:
    text = "\x1b]0;title\x07 \x9b2J \u202e \x7f\r\nnext"
    stage = saying(tmp_path / "run", text)
    for output in ("md", "html", "json"):
        assert stage.report(output).replace("\n", "").isprintable()
    assert json.loads(stage.report("json"))["context"] == text


def test_the_page_needs_nothing_from_outside(tmp_path: Path) -> None:
    stage = saying(tmp_path / "run", "words")
    html = page(stage, "html")
    assert "svg" in html.tags
    assert not {"script", "link", "img", "iframe"} & set(html.tags)
    assert all(value.startswith("#") for name, value in html.attributes if name in ("href", "src"))
    assert "url(" not in html.text


def test_the_chart_draws_capacity_and_allocatable_apart(tmp_path: Path) -> None:
    stage = Stage(tmp_path, node("a", 8), plugin("a"))
    stage.at(50, node("a", 8, 4))
    stage.end(100)
    assert '<path class="allocatable" d="M56.0 26.0H443.0V95.0H830"/>' in stage.report("html")
    assert '<path class="capacity" d="M56.0 26.0H443.0V26.0H830"/>' in stage.report("html")


def test_five_thousand_nodes_stay_readable(tmp_path: Path) -> None:
    suffixes = map("".join, islice(product("bcdfghjk", repeat=5), 5000))
    plugins = [plugin(f"node-{number}", suffix=suffix) for number, suffix in enumerate(suffixes)]
    names = tuple(pod.node for pod in plugins)
    stage = Stage(tmp_path, *(node(name, 110) for name in names), *plugins)
    for wave in range(10):
        stage.at(100 + wave, *(each for name in names[wave::10] for each in (kubelet_start(name, 100), node(name, 0))))
    stage.at(140, Note("dana", "Rolling the plugin."), step("restart", names))
    for wave in range(10):
        verified = step("restart", names, "verified")
        mended = (each for name in names[wave::10] for each in (node(name, 110), replace(verified, nodes=(name,))))
        stage.at(460 + wave, *mended)
    report = stage.end(500)
    assert report["impact"]["resources"][0]["deviceHours"] == 5000 * 11
    assert len(report["timeline"]) < 15

    markdown, html = stage.report("md"), stage.report("html")
    assert (len(markdown) < 10_000, len(html) < 40_000) == (True, True)
    assert "Rolling the plugin." in markdown
