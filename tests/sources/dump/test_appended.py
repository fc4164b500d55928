"""An output that was appended to a file is read, or a message names its line."""

import json
import textwrap
from collections.abc import Callable
from itertools import permutations, product
from pathlib import Path

import pytest
import yaml

from console.errors import ConsoleError
from tests.sources.dump.describing import describe_nodes
from tests.sources.dump.saved import (
    Json,
    as_json,
    as_kyaml,
    as_yaml,
    capture,
    checked,
    of_kind,
    typed_list,
    without,
    write,
)

OBJECTS = capture("unhealthy")
NODES, REST = of_kind(OBJECTS, "Node"), without(OBJECTS, "Node")
RAW_NODES = json.dumps(typed_list("Node", NODES), separators=(",", ":")) + "\n"
DESCRIBED = describe_nodes(OBJECTS, 2e9)
METRICS = "# HELP DCGM_FI_DEV_GPU_TEMP Temperature.\n# TYPE DCGM_FI_DEV_GPU_TEMP gauge\nDCGM_FI_DEV_GPU_TEMP 40\n"
FORMATS: dict[str, Callable[[list[Json]], str]] = {
    "json": as_json,
    "yaml": as_yaml,
    "kyaml": as_kyaml,
    "yaml documents": lambda objects: yaml.dump_all(objects, Dumper=yaml.CSafeDumper, explicit_start=True),
    "json lines": lambda objects: "".join(json.dumps(each) + "\n" for each in objects),
    "array": lambda objects: json.dumps(objects, indent=2) + "\n",
}


def read(folder: Path, content: str | bytes) -> Json:
    return checked(write(folder, {"saved": content}) / "saved")


@pytest.fixture(scope="module")
def clean(tmp_path_factory: pytest.TempPathFactory) -> Json:
    return read(tmp_path_factory.mktemp("clean"), as_json(OBJECTS))


@pytest.mark.parametrize(("first", "second"), list(product(FORMATS, repeat=2)))
def test_any_format_may_follow_any_other(first: str, second: str, clean: Json, tmp_path: Path) -> None:
    assert read(tmp_path, FORMATS[first](NODES) + FORMATS[second](REST)) == clean


@pytest.mark.parametrize(
    "content",
    [
        as_yaml(REST) + RAW_NODES,
        as_yaml(REST[:5]) + "$ kubectl get --raw /api/v1/nodes\n" + RAW_NODES + as_yaml(REST[5:]),
        as_kyaml(REST) + "  " + RAW_NODES,
        RAW_NODES.rstrip() + as_yaml(REST),
        "default   trainer-0   1/1   Running   0   5m\n" * 1000 + as_json(OBJECTS),
        "[pod/other/main] started\n" + as_yaml(OBJECTS),
        as_yaml(OBJECTS).replace("\n- ", '\n{"level":"warn","msg":"slow"}\n- ', 1),
    ],
    ids=["raw", "in turns", "indented", "no line end", "after a long table", "after logs", "a warning in json"],
)
def test_what_follows_is_read(content: str, clean: Json, tmp_path: Path) -> None:
    assert read(tmp_path, content) == clean


@pytest.mark.parametrize("form", FORMATS)
def test_any_format_may_follow_a_description(form: str, tmp_path: Path) -> None:
    apart = checked(write(tmp_path / "apart", {"nodes": DESCRIBED, "rest": as_json(REST)}))
    assert read(tmp_path, DESCRIBED + FORMATS[form](REST)) == apart


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize("output", [f"sre@bastion:~$ {RAW_NODES}", METRICS.partition("\n")[2]], ids=["prompt", "page"])
@pytest.mark.parametrize("is_last", [True, False])
def test_an_output_that_is_not_read_is_named(form: str, output: str, is_last: bool, tmp_path: Path) -> None:
    text = FORMATS[form](REST)
    line = text.count("\n") + 1 if is_last else 1
    warnings = read(tmp_path, text + output if is_last else output + text)["warnings"]
    assert f"saved has another command's output at line {line}," in warnings[0]


@pytest.mark.parametrize("form", ["json", "yaml", "kyaml"])
@pytest.mark.parametrize("output", [as_yaml(NODES), DESCRIBED], ids=["yaml", "described"])
def test_an_output_with_another_indent_is_not_lost_in_silence(form: str, output: str, tmp_path: Path) -> None:
    files = {"a": as_json(REST), "b": FORMATS[form](REST) + textwrap.indent(output, "  ")}
    warning = checked(write(tmp_path, files))["warnings"][0]
    assert warning.startswith("b ")
    assert " at line " in warning


@pytest.mark.parametrize(("first", "second"), list(permutations(["utf-8", "utf-16-le", "utf-16-be"], 2)))
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "bom"])
@pytest.mark.parametrize("nodes", [RAW_NODES, DESCRIBED], ids=["raw", "described"])
def test_a_file_in_two_encodings_is_refused_at_the_line(
    first: str, second: str, mark: str, nodes: str, tmp_path: Path
) -> None:
    text = as_yaml(REST)
    line = text.count("\n") + 1
    with pytest.raises(ConsoleError, match=f"saved changes its encoding at line {line}\\."):
        read(tmp_path, (mark + text).encode(first) + (mark + nodes).encode(second))


def test_stray_zero_bytes_are_no_second_encoding(clean: Json, tmp_path: Path) -> None:
    program = b"MZ\x90\0\3\0\0\0metadata:" + "metadata:".encode("utf-16")
    files: dict[str, str | bytes] = {"all": as_json(OBJECTS), "a.log": b"no metadata: \0\0", "kubectl.exe": program}
    assert checked(write(tmp_path, files)) == clean
