"""However a dump was saved, it reads the same, or it says what is wrong with it."""

import codecs
import gzip
import io
import json
import lzma
import tarfile
import textwrap
import zipfile
from collections.abc import Callable
from pathlib import Path

import msgspec
import pytest
import yaml

from console.config import load_profiles
from console.errors import ConsoleError
from console.recording.reader import is_recording
from console.recording.zstd import zstd
from console.sources.dump import files, read_dump
from console.sources.dump.documents import documents
from tests.command import devconsole
from tests.sources.dump.saved import (
    GPU,
    Json,
    alarms,
    as_json,
    as_kyaml,
    as_yaml,
    capture,
    checked,
    device,
    named,
    of_kind,
    source,
    without,
    write,
)

OBJECTS = capture("leader-flapping")
BY_KIND = {kind: of_kind(OBJECTS, kind) for kind in dict.fromkeys(each["kind"] for each in OBJECTS)}
JSON, YAML = as_json(OBJECTS), as_yaml(OBJECTS)
WARNINGS = (
    "$ kubectl get all -A\n"
    "Warning: v1 Endpoints is deprecated in v1.33+: use discovery.k8s.io/v1 EndpointSlice\n"
    'E1225 03:45:42.1 7 memcache.go:287] "Unhandled Error" err="couldn\'t get resource list"\n'
)


def tarred(members: dict[str, str | bytes]) -> bytes:
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zipped(members: dict[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS: dict[str, Callable[[], str | bytes | dict]] = {
    "yaml": lambda: YAML,
    "one line": lambda: json.dumps(json.loads(JSON)),
    "ndjson": lambda: "".join(json.dumps(each) + "\n" for each in OBJECTS),
    "array": lambda: json.dumps(OBJECTS, indent=2),
    "yaml documents": lambda: yaml.safe_dump_all(OBJECTS),
    "json appended": lambda: WARNINGS.join(map(as_json, BY_KIND.values())),
    "yaml appended": lambda: WARNINGS.join(map(as_yaml, BY_KIND.values())),
    "nulls": lambda: JSON.replace('"status": {', '"status": {"message": null, "reason": null, '),
    "bom": lambda: codecs.BOM_UTF8 + JSON.encode(),
    "powershell json": lambda: (WARNINGS + JSON).replace("\n", "\r\n").encode("utf-16"),
    "powershell yaml": lambda: (WARNINGS + YAML).replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": lambda: JSON.encode("utf-16-be"),
    "prompt below": lambda: JSON + "[sre@bastion ~]$ exit\n",
    "indented prompt below json": lambda: JSON + "  sre@bastion ~ % exit\n  logout\n",
    "indented prompt below yaml": lambda: YAML + "  sre@bastion: ~$ exit\n  logout\n",
    "indented prompt below documents": lambda: yaml.safe_dump_all(OBJECTS) + "        ~/work \u276f \n",
    "indented prompts between json": lambda: " ~ $ kubectl get\n".join(map(as_json, BY_KIND.values())),
    "indented prompts between yaml": lambda: " ~ $ kubectl get\n".join(map(as_yaml, BY_KIND.values())),
    "prompt on the same line": lambda: json.dumps(json.loads(JSON)) + "sre@bastion:~$ ",
    "indented json between prompts": lambda: f"$ kubectl get\n{textwrap.indent(JSON, '  ')}  $ exit\n",
    "indented yaml between prompts": lambda: f"$ kubectl get\n{textwrap.indent(YAML, '  ')}$ exit\n",
    "kyaml": lambda: as_kyaml(OBJECTS),
    "kyaml appended": lambda: WARNINGS.join(map(as_kyaml, BY_KIND.values())) + "  sre@bastion:~$ ",
    "kyaml and json": lambda: as_kyaml(BY_KIND["Node"]) + as_json(without(OBJECTS, "Node")),
    "empty documents between": lambda: "---\n---\n".join(map(as_yaml, BY_KIND.values())),
    "zst": lambda: zstd.compress(JSON.encode()),
    "tar.zst": lambda: zstd.compress(tarred({"dump/all.yaml": YAML})),
    "zst in frames": lambda: b"".join(zstd.compress(part.encode()) for part in (JSON[:99], "", JSON[99:])),
    "pzstd": lambda: b"P*M\x18\4\0\0\0size" + zstd.compress(JSON.encode()),
    "fenced": lambda: f"```yaml\n{YAML}```\n",
    "indented": lambda: textwrap.indent(YAML, "    "),
    "nested folders": lambda: {f"a/{kind}/b/out.txt": as_json(each) for kind, each in BY_KIND.items()},
    "twice": lambda: {"a.json": JSON, "b.yaml": YAML},
    "among other files": lambda: {"a.log": JSON, "notes.md": "kind: regards\n", "core": bytes(range(256)), "x": "[1]"},
    "gz": lambda: gzip.compress(JSON.encode()),
    "tar.xz": lambda: lzma.compress(tarred({"./dump/all.yaml": YAML})),
    "zip": lambda: zipped({"dump/": "", "dump\\all.json": JSON, "__MACOSX/dump/._all.json": b"\0\5\26\7"}),
    "tar.gz in a zip": lambda: zipped({"a.tgz": gzip.compress(tarred({"../../all.json": JSON}))}),
}


@pytest.fixture
def clean(tmp_path_factory: pytest.TempPathFactory) -> Json:
    return checked(write(tmp_path_factory.mktemp("clean"), {"all.json": JSON}))


def save(folder: Path, content: str | bytes | dict) -> Path:
    return write(folder, content) if isinstance(content, dict) else write(folder, {"saved": content}) / "saved"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_one(form: str, clean: Json, tmp_path: Path) -> None:
    path = save(tmp_path, FORMS[form]())
    before = set(tmp_path.parent.rglob("*"))
    assert checked(path) == clean
    assert set(tmp_path.parent.rglob("*")) == before


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_of_two_copies_the_later_counts(order: str, tmp_path: Path) -> None:
    copies = (as_json(of_kind(capture(name), "Node")) for name in ("healthy", "unhealthy"))
    assert device(checked(write(tmp_path, dict(zip(order, copies, strict=True)))), GPU)["allocatable"] == 6


def test_a_kind_of_the_same_name_in_another_group_is_not_ours(clean: Json, tmp_path: Path) -> None:
    other = {"apiVersion": "config.openshift.io/v1", "kind": "Node", "metadata": {"name": "real-1"}, "spec": []}
    assert checked(save(tmp_path, as_json([*OBJECTS, other]))) == clean


def test_a_malformed_object_is_reported_and_the_rest_is_read(tmp_path: Path) -> None:
    objects = capture("unhealthy")
    named(objects, "Pod", "trainer")["spec"]["containers"] = "main"
    result = checked(save(tmp_path, as_json(objects)))
    assert alarms(result) == ["devices-unhealthy"]
    assert "cannot read Pod default/trainer" in result["warnings"][0]
    assert device(result, GPU)["inUse"] is None


@pytest.mark.parametrize(
    "content",
    [
        "",
        "NAME STATUS\nreal-1 Ready\n",
        "{}",
        "[1, 2]",
        as_json([]),
        bytes(range(256)),
        "kind: Config\nusers: []\n",
        {},
    ],
    ids=["empty", "table", "object", "array", "no items", "binary", "kubeconfig", "folder"],
)
def test_nothing_usable_is_refused(content: str | bytes | dict, tmp_path: Path) -> None:
    with pytest.raises(ConsoleError, match="holds no Kubernetes objects"):
        checked(save(tmp_path, content))


def test_a_missing_path_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ConsoleError, match=r"cannot read .*absent: No such file"):
        checked(tmp_path / "absent")


@pytest.mark.parametrize(
    "form", ["one line", "yaml", "powershell json", "powershell yaml", "gz", "tar.xz", "zip", "kyaml", "zst", "tar.zst"]
)
@pytest.mark.parametrize("share", [0.1, 0.37, 0.5, 0.9])
def test_a_cut_file_is_said_to_be_cut(form: str, share: float, tmp_path: Path) -> None:
    content = FORMS[form]()
    with pytest.raises(ConsoleError, match="is cut"):
        checked(save(tmp_path, content[: int(len(content) * share)]))


def test_a_cut_file_costs_only_itself(tmp_path: Path) -> None:
    pods = as_json(BY_KIND["Pod"])
    result = checked(write(tmp_path, {"rest.json": as_json(without(OBJECTS, "Pod")), "pods.json": pods[:-500]}))
    assert result["warnings"][0].startswith("pods.json is cut short")
    assert source(result, "pods")["state"] == "not-collected"
    assert "devices-unhealthy" in alarms(result)


def test_a_tar_that_is_cut_between_two_files(tmp_path: Path) -> None:
    blocks = 1 + -(-len(JSON) // tarfile.BLOCKSIZE)
    archive = tarred({"a.json": JSON, "b.json": JSON})[: blocks * tarfile.BLOCKSIZE]
    assert "is cut" in checked(save(tmp_path, archive))["warnings"][0]


def test_an_archive_that_expands_too_far_is_refused(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(files, "MOST_BYTES", 2**20)
    with pytest.raises(ConsoleError, match="expands past the limit"):
        checked(save(tmp_path, gzip.compress(bytes(2**24))))


def test_yaml_anchors_and_merge_keys_are_followed(tmp_path: Path) -> None:
    text = f"""
kind: List
items:
- &first
  kind: Node
  metadata: {{name: a, creationTimestamp: 2026-01-01T00:00:00Z}}
  status: {{capacity: &eight {{{GPU}: 8}}, allocatable: *eight}}
- metadata: {{name: b}}
  <<: *first
"""
    rows = checked(save(tmp_path, text))["devices"]
    assert [(row["node"], row["allocatable"]) for row in rows] == [("a", 8), ("b", 8)]


def test_a_last_value_over_several_lines_is_not_taken_for_a_prompt() -> None:
    text = "kind: Event\nmessage: 'the disk is\n  95% full, and $ HOME\n  > is gone'\n"
    [event] = documents(text, pytest.fail)
    assert json.loads(bytes(event))["message"] == "the disk is 95% full, and $ HOME > is gone"


def test_a_zstd_dump_and_a_recording_are_told_apart(clean: Json, tmp_path: Path) -> None:
    recording = zstd.compress(b'{"format":"devconsole-recording","version":1}\n')
    packed = {"dump.jsonl.zst": FORMS["zst"](), "run.json.zst": recording, "cut.jsonl.zst": recording[:9]}
    write(tmp_path, {**packed, "bundle.tar": tarred({"devconsole-recording/all.json": JSON})})
    assert sorted(path.name for path in tmp_path.iterdir() if is_recording(path)) == ["cut.jsonl.zst", "run.json.zst"]
    result = devconsole("check", "--from", tmp_path / "dump.jsonl.zst", "-o", "json")
    assert alarms(json.loads(result.stdout)) == alarms(clean)
    with pytest.raises(ConsoleError, match="is a recording"):
        checked(save(tmp_path, zipped({"run.jsonl.zst": recording})))


def test_secrets_are_never_loaded(tmp_path: Path) -> None:
    metadata = {"name": "hunter2", "namespace": "a", "deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["x"]}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": "hunter2"}}
    broken = "kind: Secret\ndata: [hunter2: {\nmore: 1\n"
    write(tmp_path, {"all.json": as_json([*OBJECTS, secret]), "a/core/secrets.yaml": broken, "b.yaml": broken})
    session = read_dump(tmp_path, load_profiles())
    assert b"hunter2" not in msgspec.json.encode([list(session.state.objects()), list(session.timeline)])
    assert [trouble.split()[0] for trouble in session.troubles] == ["b.yaml"]
