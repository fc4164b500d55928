"""What a test pod proved about a node's devices."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from console.model.record import Record
from console.text.phrases import count, in_quotes, listing

TEST_LABEL = ("app.kubernetes.io/name", "devconsole-test")
TEST_ANNOTATION = "test.devconsole/"
"""A node has an annotation with this prefix for each resource that was tested, so that later runs know the result."""


class StepKind(NamedTuple):
    action: str
    """What the step does, in words that follow "could not"."""
    unproven: str = ""
    """What stays unproven if this is the last step of a test."""


_UNDER_LOAD = "bandwidth, links between devices, or behaviour under load"
STEPS = {
    "allocated": StepKind("get its devices"),
    "started": StepKind("start"),
    "assigned": StepKind("find the device's address", "that the device carries traffic"),
    "opens": StepKind("open the device", "that the device does any work"),
    "nvml": StepKind("use NVML"),
    "context": StepKind("make a CUDA context"),
    "memory": StepKind("write GPU memory and read it back", f"right arithmetic, {_UNDER_LOAD}"),
    "kvm": StepKind("create a virtual machine", "that a guest boots"),
    "vfio": StepKind("use the VFIO group", "that the device works in a guest"),
    "kfd": StepKind("reach the AMD driver", "that the GPU computes"),
    "rdma": StepKind("find an active RDMA port", "that traffic reaches another node"),
    "command": StepKind("run the command successfully"),
}


class StepResult(Record, frozen=True):
    name: str
    result: Literal["began", "passed", "failed", "hung", "not-run"]
    words: str = ""
    """What the driver, the runtime or the scheduler said."""
    device: str = ""

    def __str__(self) -> str:
        subject = " ".join(filter(None, (self.name, self.device)))
        return f"{subject}: {self.result.replace('-', ' ')}{f' ({self.words})' if self.words else ''}"

    @property
    def is_fault(self) -> bool:
        return self.result in ("failed", "hung")

    @property
    def attempt(self) -> str:
        """Says what the pod could not do, in words that follow "A test pod"."""
        action = STEPS.get(self.name, StepKind(f"pass the step {self.name}")).action
        return f"could not {action}{f' on {self.device}' if self.device else ''}"


class DeviceTest(Record, frozen=True):
    """One test of one resource on one node. The steps end with the first that did not pass."""

    resource: str
    at: float
    who: str = ""
    steps: tuple[StepResult, ...] = ()
    asked: int = 0
    total: int = 0
    """How many devices the node has. The slots of one shared device count as that one device."""
    device_ids: tuple[str, ...] = ()
    program: str = ""
    """The program of the user's own command, or "" for the built-in steps."""

    @property
    def fault(self) -> StepResult | None:
        return next((step for step in self.steps if step.is_fault), None)

    @property
    def passed(self) -> bool:
        return bool(self.steps) and all(step.result == "passed" for step in self.steps)

    def covers(self, device_ids: Collection[str]) -> bool:
        """Whether the test surely had these devices. Where no ids are known, that takes all the node's devices."""
        return self.asked >= self.total or (bool(device_ids) and set(device_ids) <= set(self.device_ids))

    @property
    def suspects(self) -> tuple[str, ...]:
        """The device on which a step failed, or every device of the test if the step names none of them."""
        return (self.fault.device,) if self.fault and self.fault.device in self.device_ids else self.device_ids

    def clears(self, earlier: "DeviceTest") -> bool:
        """Whether this test had the devices on which an earlier test failed. Without ids, as many devices will do."""
        if earlier.fault is None or self.covers(earlier.suspects):
            return True
        return not earlier.suspects and self.asked >= earlier.asked

    @property
    def extent(self) -> str:
        named = f" ({listing(self.device_ids, 8)})" if self.device_ids else ""
        return f"{self.asked} of {count(self.total, 'device')}{named}"

    def __str__(self) -> str:
        if fault := self.fault:
            return f"A test pod with {self.resource} {fault.attempt}: {in_quotes(fault.words)}."
        if not self.passed:
            return f"{self.resource} was not tested. {self.steps[-1].words.removesuffix('.')}."
        how = self.program or listing(dict.fromkeys(step.name for step in self.steps), len(STEPS))
        unproven = STEPS.get(self.steps[-1].name, StepKind("")).unproven
        return " ".join(
            [
                f"{self.resource} passed on {self.extent}: {how}.",
                *[f"The other {self.total - self.asked} went untested."] * (self.asked < self.total),
                *[f"That does not prove {unproven}."] * bool(unproven),
            ]
        )
