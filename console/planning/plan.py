"""A request, and the plan that answers it."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from console.model.findings import Device
from console.model.verbs import Verb
from console.model.workloads import Pod
from console.profiles.device_tests import KnownTest, OwnCommand
from console.text.phrases import count, listing

Method = Literal[
    "replace", "signal", "wait", "cordon", "uncordon", "drain", "probe", "evict", "clean", "test", "skip", "nothing"
]
LONGEST_REASON = 500


class DrainOptions(Struct, frozen=True):
    """kubectl drain's flags, with kubectl's meanings, and `devices_only`."""

    force: bool = False
    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    disable_eviction: bool = False
    devices_only: bool = False
    grace_period: int = -1
    skip_wait_for_delete_timeout: int = 0
    pod_selector: str = ""
    chunk_size: int = 500


class Request(Struct, frozen=True):
    verb: Verb
    nodes: tuple[str, ...]
    resources: tuple[str, ...] = ()
    timeout: float | None = None
    """The seconds to wait for each node. None is the action's default, and 0 is no limit."""
    drain: DrainOptions = DrainOptions()
    pods: tuple[str, ...] = ()
    """The keys of the pods to act on, for an action that aims at pods. `nodes` are then the nodes of those pods."""
    reason: str = ""
    """Why the nodes are cordoned, for whoever comes next."""
    own: OwnCommand = OwnCommand()
    """The image and the command that the user gave for a test."""

    @property
    def heading(self) -> str:
        """The words before the names in a plan's title. "Restart gpu-07" alone would read as a reboot."""
        return {"restart": "Restart the plugin on", "test": "Test the devices of"}.get(
            self.verb, self.verb.capitalize()
        )


class Permission(Struct, frozen=True):
    verb: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.verb} on {self.resource}{f' in {self.namespace}' if self.namespace else ''}"


class Fate(Struct, frozen=True):
    """What a drain does with one pod."""

    pod: Pod
    fate: Literal["evict", "skip", "block"]
    why: str = ""
    budget: str = ""
    must_wait: bool = False
    """Whether the pod's disruption budget does not allow the eviction now."""
    migrates: bool = False
    """Whether the pod's virtual machine moves to another node, so that its work goes on."""

    def __str__(self) -> str:
        return f"{self.fate:5} {self.pod.key}{f': {self.why}' if self.why else ''}"


class PodOrder(Struct, frozen=True, kw_only=True):
    """What a test pod asks for and runs."""

    resource: str
    amount: int
    total: int
    namespace: str
    image: str
    command: tuple[str, ...]
    """The user's own command, or () for the built-in steps."""
    known: KnownTest
    device_class: str = ""
    runtime_class: str = ""
    priority_class: str = ""
    as_nobody: bool = False


class Task(Struct, frozen=True, kw_only=True):
    """What is to be done on one node, or why it cannot be."""

    node: str
    node_uid: str = ""
    method: Method = "nothing"
    effect: str = ""
    refusal: str = ""
    risks: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """Risks that quote why evidence could not be read. An error's wording varies, so only their number is agreed to."""
    notes: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    permissions: tuple[Permission, ...] = ()
    pod: Pod | None = None
    devices: tuple[Device, ...] = ()
    """The device rows that the task should make healthy, as they are now."""
    siblings: tuple[Device, ...] = ()
    """The plugin's other device rows, which the task must not leave worse."""
    process: str = ""
    period: int = 0
    cordoned: bool = False
    fates: tuple[Fate, ...] = ()
    hazard: str = ""
    """A warning of likely harm, which the user must accept separately from the plan."""
    impact: tuple[str, ...] = ()
    """What becomes of the jobs whose pods the task removes."""
    no_room: tuple[str, ...] = ()
    """The sentences among `notes` that say that evicted pods will have nowhere to go."""
    order: PodOrder | None = None
    offers_test: bool = False
    """Whether the task returns devices to service that no test has vouched for."""

    @property
    def pods(self) -> list[Pod]:
        """Every pod that the task names."""
        return [self.pod] if self.pod else [fate.pod for fate in self.fates]

    @property
    def essence(self) -> object:
        """The parts of the task that the user's yes covers. If these change, the user is asked again."""
        # A node that fails pods has new ones every second, and the yes to a clean is for all of that kind.
        evicted = {fate.pod.uid for fate in self.fates if fate.fate == "evict" and self.method != "clean"}
        warnings = self.risks, len(self.unread), self.hazard
        return self.node_uid, self.method, self.refusal, self.pod and self.pod.uid, evicted, warnings


class Plan(Struct, frozen=True):
    context: str
    actor: str
    request: Request
    tasks: tuple[Task, ...]
    batches: str = ""
    sweeping: str = ""
    """Why the user must type the context's name to confirm, or "" if a plain yes is enough."""

    @property
    def refusals(self) -> list[str]:
        return [f"{task.node}: {task.refusal}" for task in self.tasks if task.refusal]

    @property
    def hazards(self) -> list[str]:
        return self._gathered((task.node, task.hazard) for task in self.tasks if task.hazard and not task.refusal)

    @property
    def title(self) -> str:
        names, noun = (self.request.pods, "pod") if self.request.pods else (self.request.nodes, "node")
        return f"{self.request.heading} {listing(names) if len(names) < 3 else count(len(names), noun)}"

    def without_refusals(self) -> "Plan | None":
        """Returns the plan for only the nodes where nothing is refused, or None if every node is refused."""
        refused = {task.node for task in self.tasks if task.refusal}
        nodes = tuple(node for node in self.request.nodes if node not in refused)
        tasks = tuple(task for task in self.tasks if task.node not in refused)
        return replace(self, request=replace(self.request, nodes=nodes), tasks=tasks) if nodes else None

    def sections(self) -> list[tuple[str, list[str]]]:
        """The whole plan under headings, the same for the dialog, the shell and the audit log."""
        tasks = [task for task in self.tasks if not task.refusal and task.method != "skip"]
        skipped = [task for task in self.tasks if task.method == "skip"]
        sections = {
            "Refused": self.refusals,
            "Danger": self.hazards,
            "In the way": [
                *self._fates(_is_in_the_way),
                *self._gathered((task.node, text) for task in tasks for text in task.no_room),
            ],
            "Not tested": [f"{task.node}, {task.devices[0].resource}: {task.effect}" for task in skipped],
            "Effect": [*(f"{task.node}: {task.effect}" for task in tasks), self.batches if tasks else ""],
            "Reason": [self.request.reason],
            "Jobs": list(dict.fromkeys(text for task in tasks for text in task.impact)),
            "Risks": [
                self.sweeping,
                *self._gathered((task.node, text) for task in tasks for text in (*task.risks, *task.unread)),
            ],
            "Pods": self._fates(lambda fate: not _is_in_the_way(fate)),
            "Notes": self._gathered(
                (task.node, text) for task in tasks for text in task.notes if text not in task.no_room
            ),
            "Same as": [command for task in tasks for command in task.commands],
        }
        return [(heading, list(filter(None, lines))) for heading, lines in sections.items() if any(lines)]

    def lines(self) -> list[str]:
        lines = [f"{self.title} in context {self.context}, as {self.actor}"]
        for heading, body in self.sections():
            lines += [heading, *(f"  {line}" for line in body)]
        return lines

    def _gathered(self, remarks: Iterable[tuple[str, str]]) -> list[str]:
        """Returns each remark once, after the names of its nodes unless the remark holds for all the nodes."""
        nodes_of: dict[str, dict[str, None]] = {}
        for node, text in remarks:
            nodes_of.setdefault(text, {})[node] = None
        everywhere = len(self.request.nodes)
        return [text if len(nodes) == everywhere else f"{listing(nodes)}: {text}" for text, nodes in nodes_of.items()]

    def _fates(self, wanted: Callable[[Fate], bool]) -> list[str]:
        several = len(self.request.nodes) > 1
        tasks = [task for task in self.tasks if task.method not in ("clean", "test")]  # their pods are all alike
        return [
            f"{task.node}: {fate}" if several else str(fate) for task in tasks for fate in task.fates if wanted(fate)
        ]


def _is_in_the_way(fate: Fate) -> bool:
    return fate.fate == "block" or fate.must_wait
