"""The jobs that hold or want devices, worst first, and the pods of one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Generic

from textual.binding import Binding, BindingType
from textual.widget import Widget

from console.diagnosis.health.jobs import devices_of, tally_of
from console.diagnosis.health.pods import health_of
from console.diagnosis.workloads.impact import queue_of
from console.model.statuses import JobKey
from console.model.workloads import Pod
from console.screens.base import Hints
from console.screens.details import FindingPage, NodePage
from console.screens.listing import K, ListScreen
from console.screens.node_keys import NodeKeys, Target
from console.text.phrases import age
from console.views.briefing import of_job
from console.views.details.pod import Reasons, Why, rank
from console.views.marks import MARKS, STALE, Cell, number
from console.views.theme import Role
from console.widgets.aside import Section
from console.widgets.clues import Clues
from console.widgets.columns import Column
from console.widgets.screen_context import ScreenContext
from console.widgets.verdict import Explanation

_COUNTS: dict[str, Role] = {"RUN": "text", "WAIT": "degraded", "FAIL": "failed", "DEVICES": "text"}
_GONE = Why("info", "gone", "This row is gone from the cluster.")


class _Explained(ListScreen[K], Generic[K]):
    """A list screen whose rows are jobs or pods, each with a reason for its state."""

    _whys: dict[K, Why]

    def version(self) -> object:
        # Every row's reason is worked out again, so a large list is arranged less often.
        pause = 1 + len(self.table.keys) // 1000
        return self.session.revision if self.screen_context.replay else self.session.now() // pause

    def why(self, key: K) -> Why:
        return self._whys.get(key, _GONE)

    def mark(self, key: K) -> Cell:
        return STALE if self.session.diagnosis.held("workloads") else MARKS[self.why(key).status]

    def reason(self, key: K) -> Cell:
        why = self.why(key)
        if not self.is_fault(key):
            return Cell(why.reason, "muted")
        return Cell(why.reason, "text" if why.status == "info" else MARKS[why.status].role)

    def is_fault(self, key: K) -> bool:
        return self.why(key).reason not in ("running", "done")

    def explained(self, key: K, title: str, more: str) -> Explanation:
        return Explanation(title, of_job(self.session, self.why(key)), more)


class WorkloadsScreen(_Explained[JobKey]):
    TAB, HAS_ASIDE = "Workloads", True
    COLUMNS = (
        Column(""),
        Column("NAMESPACE", least=12, keep_both_ends=True),
        Column("JOB", least=24, keep_both_ends=True),
        Column("KIND", spare=2),
        Column("QUEUE", least=6, spare=3),
        Column("TEAM", spare=4),
        Column("RUN", "right"),
        Column("WAIT", "right"),
        Column("FAIL", "right"),
        Column("DEVICES", "right", spare=1),
        Column("REASON"),
    )
    GUIDE = (
        ("WAIT", "Its pods that have no node, or are starting."),
        ("DEVICES", "What its unfinished pods hold or want, on all nodes."),
        ("TEAM", "The label that team-label in config.toml names."),
    )

    def on_screen_resume(self) -> None:
        if self.screen_context.search:
            self.filter_by(self.screen_context.search)
            self.screen_context.search = ""

    def keys(self) -> list[JobKey]:
        self._whys = Reasons(self.session).jobs()
        return list(self._whys)

    def _first_pod(self, key: JobKey) -> Pod | None:
        return next(iter(self.session.state.jobs.pods.unordered(key)), None)

    def cells(self, key: JobKey) -> Sequence[Cell]:
        pod, amounts = self._first_pod(key), self.amounts(key)
        job = pod.job if pod else None
        is_unrecorded, label = pod is not None and job is None, self.screen_context.team_label
        team = dict(job.labels).get(label, "") if job else "?" * bool(label and is_unrecorded)
        return (
            self.mark(key),
            Cell(key.namespace),
            Cell(key.name),
            Cell(key.kind, "muted"),
            Cell("?" if is_unrecorded else queue_of(self.session.state, key), "muted"),
            Cell(team, "muted"),
            *(
                Cell(number(int(amounts[title])), role if amounts[title] else "muted")
                for title, role in _COUNTS.items()
            ),
            self.reason(key),
        )

    def amounts(self, key: JobKey) -> Mapping[str, float]:
        tally = tally_of(self.session.state, key)
        pods = tally.pods
        return {
            "RUN": pods["running"],
            "WAIT": pods["waiting"] + pods["starting"],
            "FAIL": pods["failing"],
            "DEVICES": devices_of(self.session.state, key),
        }

    def searchable(self, key: JobKey) -> str:
        pods = self.session.state.jobs.pods.unordered(key)
        return " ".join((super().searchable(key), str(key), *(f"{pod.key} {pod.node}" for pod in pods)))

    def node_names(self, key: JobKey) -> Iterable[str]:
        return {pod.node for pod in self.session.state.jobs.pods.unordered(key)}

    def explain(self, key: JobKey) -> Explanation:
        return self.explained(key, str(key), "its pods and its log")

    def beside(self, key: JobKey) -> Sequence[Section]:
        pods = sorted(self.session.state.jobs.pods[key], key=lambda pod: pod.ready)[:50]
        text, short = self.screen_context.text, self.screen_context.short_node
        lines = [
            text(Cell(f"{health_of(pod).standing:9}", "muted"), pod.name, Cell(f"  {short(pod.node)}", "muted"))
            for pod in pods
        ]
        return [("Pods", lines), *super().beside(key)[:2]]

    def nothing(self) -> str:
        source = self.session.state.sources.get("pods")
        if source.state in ("live", "stale"):
            return "No job that can be seen holds or wants a device."
        return f"Pods are {source.state.replace('-', ' ')}. {source.detail}"

    def hints(self) -> Hints:
        return [("enter", "pods"), *super().hints()]

    def open(self, key: JobKey) -> None:
        self.app.push_screen(PodsScreen(self.screen_context, key))


class PodsScreen(_Explained[str], NodeKeys):
    COLUMNS = (
        Column(""),
        Column("POD", least=20, keep_both_ends=True),
        Column("STATE"),
        Column("NODE", least=17, keep_end=True),
        Column("DEVICES", "right", spare=2),
        Column("AGE", "right", spare=1),
        Column("REASON"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "Mark the pod; E then evicts all the marked ones"),
    ]

    def __init__(self, screen_context: ScreenContext, job: JobKey) -> None:
        super().__init__(screen_context)
        self._job = job
        self._clues = Clues(screen_context, job)

    def body(self) -> Iterable[Widget]:
        return self._filter, self._clues, self.rows, self.verdict

    def keys(self) -> list[str]:
        reasons = Reasons(self.session)
        self._whys = whys = {pod.key: reasons.of_pod(pod) for pod in self.session.state.jobs.pods[self._job]}
        return sorted(
            whys,
            key=lambda key: (
                whys[key].reason not in ("failing", "failed"),
                rank(whys[key]),
                self._pod(key).node != whys[key].node,
            ),
        )

    def _pod(self, key: str) -> Pod:
        return self.session.state.get(Pod, key) or Pod(name=key.partition("/")[2], phase="Succeeded")

    def cells(self, key: str) -> Sequence[Cell]:
        pod, amounts = self._pod(key), self.amounts(key)
        devices = Cell(number(int(amounts["DEVICES"])) if pod.requests else "DRA")
        return (
            self.mark(key),
            Cell(pod.name),
            Cell(health_of(pod).standing),
            Cell(self.screen_context.short_node(pod.node)),
            devices,
            Cell(age(amounts["AGE"]), "muted"),
            self.reason(key),
        )

    def amounts(self, key: str) -> Mapping[str, float]:
        pod = self._pod(key)
        return {
            "DEVICES": self.session.state.count_devices(pod.requests or {}),
            "AGE": self.session.now() - pod.created,
        }

    def searchable(self, key: str) -> str:
        return f"{super().searchable(key)} {self._pod(key).node}"

    def node_names(self, key: str) -> Iterable[str]:
        return (self._pod(key).node,)

    def explain(self, key: str) -> Explanation:
        more = "its node" if self._pod(key).node else "the finding" if self.why(key).finding else ""
        return self.explained(key, f"{self._job} · {key.partition('/')[2]}", more)

    def nothing(self) -> str:
        return f"{self._job} has no pods."

    def _explanation(self) -> Explanation:
        if self._whys:
            return super()._explanation()
        return Explanation(str(self._job), of_job(self.session, self._clues.why))

    def hints(self) -> Hints:
        placed, key = bool(self.target().nodes), self.table.selected
        is_blamed = key is not None and self.why(key).node == self._pod(key).node
        may = self.screen_context.may
        writes = [("c", "cordon its node")] * (is_blamed and may("cordon")) + [("T", "test its node")] * may("test")
        on_node = [("enter", "node"), *writes, *[("E", "evict")] * may("evict"), ("l", "logs")] if placed else []
        return [("esc", "back"), *on_node, ("d", "describe"), *super().hints()]

    def target(self) -> Target:
        if (key := self.table.selected) is None:
            return Target()
        keys = tuple(sorted(self.table.marks)) or (key,)
        nodes = tuple(dict.fromkeys(pod.node for pod in map(self._pod, keys) if pod.node))
        return Target(nodes, tuple(self._pod(key).requests or ()), key, pods=keys)

    def open(self, key: str) -> None:
        pod, finding = self._pod(key), self.why(key).finding
        if pod.node:
            self.app.push_screen(NodePage(self.screen_context, pod.node, next(iter(pod.requests or ()), "")))
        elif finding:
            self.app.push_screen(FindingPage(self.screen_context, finding))
