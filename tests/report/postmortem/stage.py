"""A recorded session with a clock that the test moves, so that every figure has one right value."""

import json
from pathlib import Path
from typing import Any

from console.config import load_profiles
from console.model.findings import Finding
from console.model.nodes import Event, Node
from console.model.observations import ActionStep, FindingChange, Gone, Observation, Outcome, SourceStatus
from console.model.workloads import Container, HostAccess, Pod
from console.recording.format import MAGIC, VERSION, Header
from console.recording.reader import Recording
from console.recording.writer import Recorder
from console.report.postmortem import Choice, render_postmortem
from console.session import Session
from console.text.phrases import timestamp

START = 1_798_167_600.0
KVM = "devices.kubevirt.io/kvm"
SOURCES = ("nodes", "pods", "daemonsets", "events", "leases")


def at(seconds: float) -> str:
    return timestamp(START + seconds)


def node(name: str, capacity: int, allocatable: int | None = None) -> Node:
    allocatable = capacity if allocatable is None else allocatable
    return Node(name=name, created=START - 86400, capacity={KVM: capacity}, allocatable={KVM: allocatable})


def plugin(on: str, since: float = -86400, suffix: str = "x7k2p") -> Pod:
    return Pod(
        name=f"virt-handler-{suffix}",
        namespace="kubevirt",
        uid=suffix,
        node=on,
        owner_kind="DaemonSet",
        workload="virt-handler",
        created=START + since,
        phase="Running",
        containers=(Container("main", running_since=START + since),),
        host=HostAccess(("/var/lib/kubelet/device-plugins",), ("main",)),
    )


def kubelet_start(on: str, seconds: float) -> Event:
    return Event(name=f"{on}.{seconds}", about=f"Node {on}", reason="Starting", component="kubelet", at=START + seconds)


def waiting(name: str) -> Pod:
    return Pod(name=name, namespace="vms", uid=name, phase="Pending", message=f"Insufficient {KVM}", requests={KVM: 1})


def step(verb: str, nodes: tuple[str, ...], outcome: Outcome | None = None, text: str = "Done") -> ActionStep:
    stage = "outcome" if outcome else "intent"
    return ActionStep(f"{verb} {nodes[0]}", verb, "dana", stage, text, nodes, outcome=outcome)


class Stage:
    def __init__(self, folder: Path, *objects: Observation, context: str = "prod", sources: tuple = SOURCES) -> None:
        self.path, self._now = folder / "run.jsonl.zst", START
        self.recorder = Recorder(self.path, Header(MAGIC, VERSION, context, START), load_profiles())
        self.session = Session(context, "live", load_profiles(), recorder=self.recorder, clock=lambda: self._now)
        self.at(0, *objects, *(SourceStatus(name, "live") for name in sources))

    def at(self, seconds: float, *observations: Observation) -> None:
        self._now = START + seconds
        for observation in observations:
            self.session.observe(observation)
        self.session.settle()

    def lose(self, name: str, seconds: float) -> None:
        """The finding opens 30 s later."""
        self.at(seconds, kubelet_start(name, seconds), node(name, 0))
        self.at(seconds + 30)

    def mend(self, name: str, seconds: float) -> None:
        """The devices are back 10 s later."""
        self.at(seconds, step("restart", (name,)), Gone("pod", plugin(name).key), plugin(name, seconds, "bcdfg"))
        self.at(seconds + 10, node(name, 110), step("restart", (name,), "verified"))

    def show(self, seconds: float, finding: Finding, change: str = "opened") -> None:
        """As if the rules had found it."""
        self.at(seconds, FindingChange(change, finding))

    def end(self, seconds: float) -> dict[str, Any]:
        self.at(seconds)
        self.recorder.close(self._now, self.session.state)
        return json.loads(self.report("json"))

    def report(self, output: str, choice: Choice | None = None) -> str:
        return render_postmortem(Recording(self.path), load_profiles(), output, choice)
