"""The keys that act on the selected nodes or pods, which several screens share."""

from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from textual.binding import Binding, BindingType

from console.actions.table import ACTIONS
from console.errors import ConsoleError
from console.model import codes
from console.model.findings import Device
from console.model.nodes import Node
from console.model.verbs import Verb
from console.model.workloads import Pod
from console.planning.plan import DrainOptions, Plan, Request
from console.profiles import profile_named
from console.screens.base import ConsoleScreen, Hints
from console.screens.pages import LogPage, TextPage
from console.screens.plan import PlanDialog
from console.text.phrases import listing
from console.views.details.describe import describe_node, describe_pod
from console.widgets.screen_context import ScreenContext, Work

_BELOW_THE_PLUGIN = (codes.DRIVER_STACK_DOWN, codes.HARDWARE_FAULT)


class Target(NamedTuple):
    nodes: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    pod: str = ""
    """The key of the pod whose log the log keys show."""
    profile: str = ""
    container: str = ""
    pods: tuple[str, ...] = ()
    """The keys of the pods that the evict key would remove."""


def target_at(row: Device, nodes: tuple[str, ...], resources: tuple[str, ...]) -> Target:
    """Returns what the keys act on for a device row. The log is the blamed pod's, or else the plugin's."""
    blamed = row.finding if row.finding and row.finding.pod and not row.candidates else None
    if blamed is None:
        return Target(nodes, resources, row.plugin, row.profile)
    return Target(nodes, resources, blamed.pod, row.profile, blamed.container, blamed.bad_holders)


class PodKeys(ConsoleScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l", "log(False)", "Follow the pod's log"),
        Binding("p", "log(True)", "Show the log of its previous run"),
        Binding("d", "describe", "Describe the pod and its node"),
        Binding("y", "yaml", "Show the pod and its node as YAML"),
    ]

    def target(self) -> Target:
        raise NotImplementedError

    def _chosen(self) -> Target:
        self.hold()
        return self.target()

    def log_hint(self) -> Hints:
        return [("l", "logs")] if self.session.state.get(Pod, self.target().pod) else []

    def _things(self) -> list[Node | Pod]:
        target, state = self._chosen(), self.session.state
        pod = state.get(Pod, target.pod)
        node = state.get(Node, pod.node if pod else next(iter(target.nodes), ""))
        if not (pod or node):
            self.say("There is no pod or node here to show.")
        return [thing for thing in (pod, node) if thing]

    def action_log(self, previous: bool) -> None:
        target = self._chosen()
        if pod := self.session.state.get(Pod, target.pod):
            profile = profile_named(self.session.profiles, target.profile)
            self.app.push_screen(
                LogPage(self.screen_context, pod, profile, previous=previous, container=target.container)
            )
        else:
            self.say("There is no pod here whose log could be read.")

    def action_describe(self) -> None:
        if things := self._things():
            lines = [
                line
                for each in things
                for line in (describe_pod(each) if isinstance(each, Pod) else describe_node(each))
            ]
            self.app.push_screen(TextPage(self.screen_context, listing([each.key for each in things]), lines))

    def action_yaml(self) -> None:
        if self.screen_context.live is None:
            self.say("Whole objects are not kept in a recording or a dump. d describes what is.")
        elif things := self._things():
            self.run_worker(self._show_yaml(things))

    async def _show_yaml(self, things: list[Node | Pod]) -> None:
        assert self.screen_context.live
        try:
            text = "---\n".join([await self.screen_context.live.yaml_of(thing) for thing in things])
        except ConsoleError as error:
            self.say(str(error))
            return
        if self.is_current:
            self.app.push_screen(
                TextPage(self.screen_context, listing([thing.key for thing in things]), text.splitlines())
            )


class NodeKeys(PodKeys):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(action.key, f"act('{verb}')", action.key_help) for verb, action in ACTIONS.items()),
        Binding("J", "journal", "Show the kubelet's journal and the kernel's log"),
        Binding("r", "hint", show=False),
    ]

    def node_hints(self) -> Hints:
        """The key bar's hints for the actions that apply. A restart is offered only for a fault of the plugin."""
        finding, target, diagnosis = self.finding(), self.target(), self.session.diagnosis
        nodes = [node for name in target.nodes if (node := self.session.state.get(Node, name))]
        rows = (row for node in nodes for row in diagnosis.devices_on(node.name) if row.resource in target.resources)
        helps = finding is None or (finding.traits.about == "plugin" and finding.code not in _BELOW_THE_PLUGIN)
        restartable = helps and any(row.plugin for row in rows)
        offered: dict[Verb, object] = {
            "evict": finding and finding.bad_holders,
            "clean": finding and finding.code == codes.ADMISSION_FAILURES,
            "restart": restartable,
            "rescan": restartable,
            "cordon": any(not node.cordoned for node in nodes),
            "uncordon": any(node.cordoned for node in nodes),
            "drain": nodes,
            "test": any(row.allocatable for node in nodes for row in diagnosis.devices_on(node.name)),
            "probe": any(node.ready is not False for node in nodes),
        }
        verbs = (verb for verb, applies in offered.items() if applies and self.screen_context.may(verb))
        return [*((ACTIONS[verb].key, verb) for verb in verbs), *self.log_hint()]

    def action_journal(self) -> None:
        if self.screen_context.live is None:
            self.say("A node's own logs are not kept in a recording or a dump.")
        elif nodes := self._chosen().nodes:
            self.run_worker(self._show_journal(nodes[0]))
        else:
            self.say("There is no node here whose logs could be read.")

    async def _show_journal(self, node: str) -> None:
        assert self.screen_context.live
        lines = await self.screen_context.live.logs_of_node(node)
        if self.is_current:
            self.app.push_screen(TextPage(self.screen_context, node, lines))

    def action_hint(self) -> None:
        self.say("r does nothing here, because it drains in k9s. R restarts the plugin, and D drains.")

    def action_act(self, verb: Verb) -> None:
        self._ask(self._request(verb))

    def _ask(self, request: Request) -> None:
        if obstacle := self._obstacle(request):
            self.say(obstacle)
        elif request.verb == "probe" and (probed := self._stop_probes(request.nodes)):
            self.say(f"The probe on {listing(probed)} is stopped, and its pod is being removed.")
        else:
            self.app.push_screen(PlanDialog(self.screen_context, request), self._answered)

    def _answered(self, answer: Plan | Request | None) -> None:
        if isinstance(answer, Plan):
            _start(self.screen_context, answer)
        elif answer:
            self._ask(answer)
        else:
            self.say("Cancelled. Nothing was changed.")

    def _request(self, verb: Verb) -> Request:
        target = self._chosen()
        # A node with devices always has a DaemonSet's pod, its plugin's, so a drain could never go without this.
        request = Request(verb, target.nodes, target.resources, drain=DrainOptions(ignore_daemonsets=True))
        if ACTIONS[verb].aims_at != "pods":
            return request
        pods = [pod for key in target.pods if (pod := self.session.state.get(Pod, key)) and pod.node]
        return replace(
            request, nodes=tuple(dict.fromkeys(pod.node for pod in pods)), pods=tuple(pod.key for pod in pods)
        )

    def _obstacle(self, request: Request) -> str:
        screen_context, action = self.screen_context, ACTIONS[request.verb]
        if screen_context.live is None or screen_context.live.executor is None:
            return (
                "This session is read-only."
                if screen_context.live
                else "Nothing can be changed from a recording or a dump."
            )
        if action.aims_at == "pods" and not request.pods:
            hint = "P finds the holder of an unhealthy device, and screen 6 lists all pods."
            return f"There is no pod here to evict. {hint}"
        if not request.nodes:
            return "There is no node here to act on."
        running = [work.plan.request for work in screen_context.running]
        busy = {node for each in running if not ACTIONS[each.verb].runs_beside_others for node in each.nodes}
        if not action.runs_beside_others and (clash := sorted(busy.intersection(request.nodes))):
            return f"An action is still running on {listing(clash)}. x cancels it."
        return ""

    def _stop_probes(self, nodes: tuple[str, ...]) -> tuple[str, ...]:
        """Stops the nodes' probes if every node has one, and returns those nodes. Otherwise the key starts probes."""
        executor = self.screen_context.live.executor if self.screen_context.live else None
        if executor is None or not all(node in executor.probes for node in nodes):
            return ()
        for node in nodes:
            executor.probes.stop(node)
        return nodes


def _start(screen_context: ScreenContext, plan: Plan) -> None:
    live = screen_context.live
    assert live
    assert live.executor
    executor, work = live.executor, Work(plan)

    async def ask_again(changed: Plan) -> bool:
        return await screen_context.ask(lambda: PlanDialog(screen_context, changed.request, changed)) is not None

    async def carry_out() -> None:
        try:
            await executor.carry_out(plan, ask_again, work.step)
        except Exception:
            screen_context.work.remove(work)  # the session reports it, and it must not be shown as verified
            raise
        finally:
            work.ended = live.now()

    screen_context.work.append(work)
    work.task = live.spawn(carry_out())
