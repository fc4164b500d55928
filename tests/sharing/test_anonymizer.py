"""What is replaced, what stays, and that it is the same everywhere."""

import json
from itertools import product
from string import ascii_lowercase

import msgspec
import pytest
from msgspec import inspect
from msgspec.structs import replace

from console.model.hardware import ExporterReport, Reading
from console.model.inspections import ConfigEntry, PluginConfig
from console.model.nodes import HANDOVER_ANNOTATION, Node, Taint
from console.model.observations import ActionStep, Note, Trouble
from console.model.workloads import Pod
from console.planning.cordon import handover_notes
from console.planning.plan import Plan, Request, Task
from console.recording.format import MAGIC, VERSION, Entry, Header
from console.recording.reader import Recording
from console.sharing.aliases import made_up
from console.sharing.output import write_recording
from console.sources.demo import objects
from console.text.phrases import timestamp
from tests.sharing.recorded import RecordedWorld, exported, found_in, played, text_of
from tests.world import GPU, LONG_AGO, NOW

UUID = "GPU-6b1f02c4-9d1e-4b7a-8c55-0f3e2a917d64"
NFD = "feature.node.kubernetes.io"


def anonymized(world, tmp_path, *sentences):
    """The export, and the sentences as it has them."""
    for sentence in sentences:
        world.session.observe(Trouble(sentence))
    out, _ = exported(world.close(), tmp_path, anonymize=True)
    return out, [each.story.text for each in Recording(out).timeline if isinstance(each.story, Trouble)]


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("dial tcp {}:443: i/o timeout", "172.31.8.14"),
        ("no route to {}.", "172.31.8.14"),
        ("Event {}.17a3f9c2b1d04e55", "172.31.8.14"),
        ("dial tcp [{}]:443", "fd12:3456:789a:1::5"),
        ("from {} port 22", "2001:db8:85a3:1:2:8a2e:370:7334"),
        ("set vf 3 mac {}", "0C:42:A1:65:12:34"),
        ("node_guid {}", "0c42:a103:0065:1234"),
        ("node_guid={}", "0x0c42a10300651234"),
        ("port {} is down", "0x0c42a10300651234"),
        ("sysImageGuid: {}", "0002c90300000001"),
        ("learned {} on Eth1/1", "0c42.a1de.ad02"),
        ("learned {} on GE1/0/1", "0c42-a1de-ad02"),
        ("mac_address={}", "0c42a1dead02"),
        ("board {} failed", "SN1652022099999"),
        ("adapter {} failed", "MT2232X12345"),
        ("board_serial={}", "1652022099999"),
        ("Service Tag: {}", "7XK4Q93"),
        ("had untolerated taint {{{}: true}}", "wombat"),
        ("Xid=79 on Device={};", UUID),
        ("kubepods-pod{}.slice", "6b1f02c4_9d1e_4b7a_8c55_0f3e2a917d64"),
        ("Serial Number: {}", "1652-0220-1234"),
        ("ask {} first", "maria.okafor@example.com"),
        ('User "{}" cannot list pods', "oidc:mokafor"),
        ('Get "https://{}:6443/version"', "vault-prime"),
        ("cannot reach {}", "mirror.wombat.example.com"),
        ("cannot reach {}", "5f3a9c.gr7.us-east-1.eks.amazonaws.com"),
        ('Failed to pull image "{}:v3"', "registry.example.com:5000/wombat/ranker"),
        ("lease held by {}", "ip-10-0-1-5"),
        ('namespaces "{}" not found', "wombat"),
        ("GET /api/v1/pods?fieldSelector=spec.nodeName%3D{}", "dgx-07"),
        (r'{{"msg":"lost\n{}"}}', "dgx-07"),
        ("OPEN /MNT/{}/DATA", "ZEBRACORP"),
    ],
)
def test_free_text_loses_a_name_and_has_one_alias_for_it(world, tmp_path, sentence, secret):
    world.node({}, name="dgx-07")
    out, (first, second) = anonymized(world, tmp_path, sentence.format(secret), secret)
    assert first == sentence.format(second)
    assert secret.lower() not in text_of(out).lower()


def test_what_a_vendor_needs_to_see_stays(world, tmp_path):
    labels = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3", "node.kubernetes.io/instance-type": "p5.48xlarge"}
    labels |= {"nvidia.com/cuda.driver-version.full": "550.54.15", "karpenter.k8s.aws/instance-memory": "2097152"}
    labels |= {"nvidia.com/mig.config": "all-3g.40gb", "nvidia.com/mig.config.state": "success"}
    labels |= {
        "nvidia.com/gpu.memory": "81559",
        "nvidia.com/gfd.timestamp": "1798183660",
        "kubernetes.io/arch": "amd64",
    }
    labels |= {f"{NFD}/cpu-cpuid.AVX512VNNI": "true", f"{NFD}/kernel-version.full": "5.14.0-427.13.1.el9_4.x86_64"}
    world.node({GPU: "8/8", "nvidia.com/mig-1g.10gb": "7/7"}, labels, "h100-rack-01")
    world.holder("llama-80gb-48xlarge", GPU, node="h100-rack-01")
    sentence = "I0115 07:00:00.123456 NVRM: Xid (PCI:0000:3b:00): 79 on 6.8.0-49-generic, dev-1::0, std::bad, 127.0.0.1"
    sentence += " k8s.io/client-go/tools/cache/reflector.go:167 k8s.io/client-go@v0.29.1"
    sentence += " pc=0x00007f3a9c2b1d04 mask 0x8000000000000000 build 2024.0115.1200 took 1798183660123 CUDA12040"
    out, sentences = anonymized(world, tmp_path, sentence)
    (node,) = played(out).state.all(Node).values()
    assert (node.name, node.labels, sentences) == ("node001", labels, [sentence])
    assert list(node.capacity) == [GPU, "nvidia.com/mig-1g.10gb"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("nvidia.com/device-plugin.config", "wombat-shared"),
        ("nvidia.com/mig.config", "wombat-3g.40gb"),
        ("nvidia.com/vgpu.config", "wombat"),
        ("nvidia.com/tenant", "wombat"),
        (f"{NFD}/custom-wombat", "true"),
        (f"{NFD}/network-state", "wombat"),
        (f"{NFD}/system-os_release.ID", "wombat"),
        ("node-role.kubernetes.io/wombat", ""),
        ("example.com/line.product", "wombat"),
        ("wombat-tier", "1"),
        ("cost-center", "4471902"),
        ("dept-4471902", "true"),
    ],
)
def test_a_sites_label_or_taint_is_replaced_and_still_matches(world, tmp_path, key, value):
    node = world.node({GPU: "8/8"}, {key: value})
    world.marked(node, taints=[{"key": key, "value": value, "effect": "NoSchedule"}])
    pod = objects.waiting_pod("default/job-0", NOW - 900, GPU)
    pod["spec"] |= {"nodeSelector": {key: value}, "tolerations": [{"key": key, "value": value}]}
    world.put(pod)
    out, _ = anonymized(world, tmp_path, f"it needs {key}={value}")
    assert found_in(out, ["wombat", "4471902"]) == []
    state = played(out).state
    (node,), (pod,) = state.all(Node).values(), state.all(Pod).values()
    assert (len(node.labels), len(node.taints), pod.scheduling.placement.obstacle(node)) == (1, 1, "")


def test_a_sites_schedulers_gates_and_builds_are_replaced(world, tmp_path):
    pod = objects.waiting_pod("default/job-0", NOW - 900, GPU)
    gates = [{"name": "numbat.example/dingo-approval"}, {"name": "kueue.x-k8s.io/admission"}]
    pod["spec"] |= {"schedulerName": "wombat-scheduler", "schedulingGates": gates}
    world.put(pod)
    world.session.observe(Node(name="a", os_image="QuokkaOS 4.2 (Bilby)", kernel="6.8.0-49-galah", cordoned_by="kiwi"))
    world.session.observe(PluginConfig(name="config", entries={"echidna": ConfigEntry()}))
    stock = Node(name="node-2", os_image="Ubuntu 22.04.4 LTS", kernel="6.1.94-99.176.amzn2023.x86_64")
    taints = (Taint("karpenter.sh/disrupted"), Taint("ToBeDeletedByClusterAutoscaler", "1798183660"))
    world.session.observe(stock := replace(stock, kubelet="v1.30.2-eks-1552ad0", taints=taints))
    out, _ = anonymized(world, tmp_path)
    assert found_in(out, ["numbat", "dingo", "wombat", "quokkaos", "bilby", "galah", "kiwi", "echidna"]) == []
    assert stock in [replace(node, name=stock.name) for node in played(out).state.all(Node).values()]
    assert "kueue.x-k8s.io/admission" in text_of(out)


def test_a_credential_that_an_earlier_release_recorded_is_redacted(world, tmp_path):
    assert anonymized(world, tmp_path, "NGC_KEY=s3cr3t")[1] == ["NGC_KEY=[redacted]"]


def test_labels_images_providers_serials_and_the_header_lose_their_names(tmp_path):
    world = RecordedWorld(tmp_path / "run", "gke_wombat-314_us-east1_prod", "owner in (numbat,dingo)")
    labels = {
        "quokka.example.com/owner": "numbat",
        "amd.com/gpu.serial": "PCB0523-1187",
        "nvidia.com/gpu.clique": "emu7",
    }
    world.marked(world.node({GPU: "8/8"}, labels), providerID="gce://bilby-project/us-east1-b/galah")
    world.agent("gpu-operator/nvidia-driver-daemonset", image="harbor.example.com/kiwi/driver:550.54.15")
    readings = (Reading("0", UUID), Reading("1", "AM24041234", holders=("echidna/platypus-0",)))
    world.session.observe(ExporterReport(NOW, readings, name="node-1"))
    out, (short,) = anonymized(world, tmp_path, UUID[:12])
    secrets = (
        "wombat numbat dingo quokka PCB0523 1187 emu7 bilby galah harbor kiwi AM24041234 echidna platypus 6b1f02c4"
    )
    assert found_in(out, secrets.split()) == []
    state = played(out).state
    assert state.get(ExporterReport, "node001").readings[0].uuid.startswith(f"{short}-")
    assert [pod.agent.image.rpartition("/")[2] for pod in state.all(Pod).values()] == ["driver:550.54.15"]


def test_users_are_replaced_and_what_they_typed_is_dropped(world, tmp_path):
    node = world.node({GPU: "8/8"})
    world.plugin("nvidia-device-plugin")
    world.wait(5)
    note = {"by": "oidc:mokafor", "at": timestamp(world.now), "reason": "smells burnt: ask Priya"}
    world.marked(node, annotations={HANDOVER_ANNOTATION: json.dumps(note)}, unschedulable=True)
    task = Task(node="node-1", method="cordon", notes=handover_notes(world.session.state.get(Node, "node-1")))
    plan = Plan("zebracorp-prod", "jörg (local account)", Request("cordon", ("node-1",), reason="loose cable"), (task,))
    world.session.observe(ActionStep("1", "cordon", plan.actor, "intent", plan.title, ("node-1",), tuple(plan.lines())))
    world.session.observe(Note("tnguyen", "customer is furious"))
    out, _ = anonymized(world, tmp_path, "tnguyen is on call")
    secrets = ["mokafor", "burnt", "priya", "jörg", "cable", "tnguyen", "furious"]
    assert found_in(world.recorder.path, secrets) == sorted(secrets)
    assert found_in(out, secrets) == []
    handover = played(out).state.get(Node, "node001").handover
    assert (handover.at, handover.why) == (world.now, "")
    assert f"was cordoned by {handover.who}" in text_of(out)


def test_a_name_from_before_the_cut_is_still_known(world, tmp_path):
    world.remove(world.holder("okapi-0", GPU))
    world.wait(10)
    world.session.observe(Trouble("okapi-0 has left a lock file"))
    assert found_in(exported(world.close(), tmp_path, since=NOW + 5, anonymize=True)[0], ["okapi"]) == []


def test_names_that_stay_are_listed(world, tmp_path):
    world.node({GPU: "8/8"}, name="gpu")
    world.put(objects.pod("timeout/okapi", "gpu", LONG_AGO, objects.workload_spec({})))
    out, remarks = exported(world.close(), tmp_path, anonymize=True)
    assert "small numbers: gpu." in remarks, remarks
    assert "stay in sentences: timeout." in remarks
    assert found_in(out, ["timeout", "okapi"]) == []


def test_an_alias_says_nothing_of_the_letters_of_its_name(tmp_path):
    """So a guess cannot be checked against it."""
    texts = []
    for name in ("dugong", "numbat"):
        world = RecordedWorld(tmp_path / name)
        world.session.observe(
            Pod(name=f"{name}-0", namespace=name, node=f"{name}-01", message=f"10.0.0.{ord(name[0])}")
        )
        texts.append(text_of(exported(world.close(), tmp_path, f"{name}.out", anonymize=True)[0]))
    assert texts[0] == texts[1]


class EveryWordOfFive:
    def __contains__(self, word):
        return len(word) == 5


def test_words_stay_distinct_when_their_form_has_too_few_aliases():
    words = ["".join(letters) + "a" for letters in product(ascii_lowercase[:5], repeat=4)]
    aliases = made_up(words, taken=EveryWordOfFive())
    assert len(set(aliases.values())) == len(words)


def filled(info, depth=0):
    """A value of that type, with a node's name in every string."""
    match info:
        case inspect.StrType():
            return "see dgx-07"
        case inspect.LiteralType():
            return info.values[0]
        case inspect.UnionType():
            return filled(next(each for each in info.types if not isinstance(each, inspect.NoneType)), depth)
        case inspect.StructType():
            return info.cls(**{field.name: filled(field.type, depth + 1) for field in info.fields})
        case inspect.VarTupleType() | inspect.ListType():
            return (filled(info.item_type, depth),) if depth < 6 else ()
        case inspect.TupleType():
            return tuple(filled(each, depth) for each in info.item_types)
        case inspect.DictType():
            return {filled(info.key_type): filled(info.value_type, depth)}
    return {inspect.IntType: 1, inspect.FloatType: 1.0, inspect.BoolType: False}[type(info)]


def test_no_field_of_any_record_keeps_a_name(tmp_path):
    """The records are made from the format's types, so this covers a field as soon as it is added."""
    kinds = next(field for field in inspect.type_info(Entry).fields if field.name == "record").type.types
    entries = [Entry(NOW, record) for record in (Node(name="dgx-07"), *map(filled, kinds))]
    write_recording(tmp_path / "run", Header(MAGIC, VERSION, "dgx-07", NOW, "dgx-07", "dgx-07", "dgx-07"), entries)
    out, _ = exported(tmp_path / "run", tmp_path, anonymize=True)
    assert len(list(Recording(out).entries())) == len(entries) - 1

    def holders(value, key=""):
        if isinstance(value, dict):
            return {each for name, inner in value.items() for each in holders([name, inner], name)}
        if isinstance(value, list):
            return {each for inner in value for each in holders(inner, key)}
        return {key} if "dgx" in str(value) else set()

    # These hold only the console's own words: a record's tag, a finding's code, an action's and a signature's name.
    assert holders([msgspec.json.decode(line) for line in text_of(out).splitlines()]) == {
        "kind",
        "code",
        "verb",
        "signature",
    }


def test_an_in_house_device_loses_the_name_that_its_plugin_has_too(world, tmp_path):
    world.node({"example.com/zorblax": "4/4"})
    world.plugin("zorblax-device-plugin")
    out, _ = anonymized(world, tmp_path)
    assert "zorblax" not in text_of(out)
