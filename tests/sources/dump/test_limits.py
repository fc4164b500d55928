"""Large dumps are read within bounds, and small files that are built to be costly are refused."""

import gzip
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import pytest

from console.cli import dumps
from console.config import load_profiles
from console.errors import ConsoleError
from console.recording.zstd import zstd
from console.sources.dump import files, read_dump
from tests.sources.dump.saved import alarms, as_json, as_kyaml, as_yaml, capture, checked, write

OBJECTS = capture("unhealthy")
LIST = "kind: List\n"
MANY = 200_000


def levels(pattern: str) -> str:
    return f"{LIST}a0: &a0 {{x: y}}\n" + "".join(pattern.format(n + 1, f"*a{n}, " * 9) for n in range(30))


COSTLY: dict[str, tuple[Callable[[], str], str]] = {
    "aliased lists": (lambda: levels("a{0}: &a{0} [{1}]\n"), "aliases"),
    "aliased merges": (lambda: levels("a{0}: &a{0} {{<<: [{1}]}}\n"), "aliases"),
    "aliased keys": (lambda: f"{LIST}a: &a {'x' * MANY}\nitems:\n" + "- *a : 1\n" * 40_000, "aliases"),
    "an alias inside itself": (lambda: f"{LIST}items: &a [*a]\nmore: 1\n", "not valid YAML"),
    "a list as a key": (lambda: f"{LIST}a: &a [1]\nb: {{*a : 1}}\nmore: 1\n", "not valid YAML"),
    "deep flow": (lambda: f"{LIST}items: {'[' * MANY}{']' * MANY}\n", "nested too deeply"),
    "deep blocks": (lambda: f"{LIST}items:\n{'- ' * MANY}x\n", "nested too deeply"),
    "deep keys": (lambda: f"{LIST}items:\n- {'? ' * MANY}x\n", "nested too deeply"),
    "deep kyaml": (lambda: "{\n  items: " + "{a: " * MANY, "nested too deeply"),
    "deep json": (lambda: f'{{"items": {"[" * MANY}{"]" * MANY}}}', "nested too deeply"),
    "empty documents": (lambda: LIST + "---\n" * MANY, "empty"),
    "empty documents past any object's size": (lambda: LIST + "---\n" * 5_000_000, "empty"),
    "repeated keys": (lambda: LIST * MANY, "empty"),
    "empty lists": (lambda: as_yaml([]) * MANY, "repeated"),
    "damaged documents": (lambda: LIST + "---\na: [\n" * MANY, "damaged"),
    "empty yaml items": (lambda: f"{LIST}items:\n" + "- {}\n" * MANY, "empty"),
    "empty json lines": (lambda: '{"kind": "List"}\n' + "{}\n" * MANY, "empty"),
    "empty json items": (lambda: '{"kind": "PodList", "items": [' + "{}," * MANY + "{}]}", "empty"),
    "empty descriptions": (lambda: "Name: a\n" * MANY, "empty"),
    "a vast object": (lambda: f"{LIST}a: [{'0,' * 1_100_000}]\n", "values"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_file_is_refused_with_its_cause(name: str, tmp_path: Path) -> None:
    content, cause = COSTLY[name]
    with pytest.raises(ConsoleError, match=cause):
        checked(write(tmp_path, {"saved.gz": gzip.compress(content().encode(), 1)}))


def test_a_costly_file_costs_only_itself(tmp_path: Path) -> None:
    result = checked(write(tmp_path, {"a.yaml": COSTLY["deep flow"][0](), "b.json": as_json(OBJECTS)}))
    assert (alarms(result), result["warnings"]) == (["devices-unhealthy"], ["a.yaml is nested too deeply."])


def test_zstd_is_held_to_the_limit_of_archives(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(files, "MOST_BYTES", 2**20)
    with pytest.raises(ConsoleError, match="expands past the limit"):
        checked(write(tmp_path, {"saved": zstd.compress(bytes(2**24))}))


def peak_memory(path: Path) -> int:
    profiles = load_profiles()
    tracemalloc.start()
    try:
        read_dump(path, profiles)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", [as_yaml, as_kyaml])
def test_yaml_takes_at_most_twice_the_memory_of_json(form: Callable, tmp_path: Path) -> None:
    objects = [each for _ in range(8) for each in capture("unhealthy")]
    write(tmp_path, {"json": as_json(objects), "yaml": form(objects)})
    assert peak_memory(tmp_path / "yaml") < 2 * peak_memory(tmp_path / "json")


async def test_progress_goes_to_standard_error(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setattr(dumps, "PROGRESS_PERIOD", 0)
    monkeypatch.setattr(dumps, "flag", lambda name, default: default)
    await dumps.open_dump(write(tmp_path, {"all.yaml": as_yaml(OBJECTS)}), None)
    out, err = capsys.readouterr()
    shares = [int(line.split()[-1].rstrip("%")) for line in err.splitlines()[1:]]
    assert (out, err.splitlines()[0]) == ("", "Reading all.yaml")
    assert shares == sorted(shares)
    assert (len(shares) >= len(OBJECTS), shares[-1]) == (True, 100)
