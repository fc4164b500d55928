import re
from pathlib import Path

from console.model.codes import CODES
from console.model.findings import Finding

MANUAL = (Path(__file__).parents[2] / "docs/findings.md").read_text()
SECTIONS = {"plugin": "Devices", "node": "Devices", "pods": "Jobs", "election": "Elections", "operator": "Operators"}


def test_the_manual_has_an_example_of_every_code_under_its_heading_and_no_other():
    explained = {
        code: section.partition("\n")[0]
        for section in MANUAL.split("\n## ")
        for code in re.findall(r"^### `([a-z-]+)`\n[^✖▲·]*.*\n(?:critical|warning|info) \1\b", section, re.MULTILINE)
    }
    assert explained == {code: SECTIONS[traits.about] for code, traits in CODES.items()}


def test_a_code_from_a_later_release_gets_a_line_of_its_own_and_counts_no_loss():
    traits = Finding(id="new/one", code="new", severity="warning", title="").traits
    assert (traits.on_first_screen, traits.loses) == (False, "nothing")
