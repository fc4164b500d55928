"""Making a plan for a request. Nothing here can write, so --dry-run and --readonly can use it."""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping
from shlex import join

from msgspec.structs import replace

from console.actions.access import denied, who_am_i
from console.actions.control_plane import halted_parts
from console.actions.fresh import read_node, read_nodes
from console.actions.plan_inputs import PlanInputs
from console.actions.roles import rbac_command
from console.actions.table import ACTIONS
from console.config import Config
from console.errors import ConsoleError
from console.kube.api import Reader
from console.model.nodes import Node, SriovNodeState
from console.model.observations import FindingChange
from console.planning.facts import Facts
from console.planning.fleet import room_on, sweeping, with_room
from console.planning.hardware import unread_evidence
from console.planning.identity import kept_to, pod_uids, request_for
from console.planning.machines import default_strategy
from console.planning.plan import Plan, Request, Task
from console.planning.pods import claimants_on, migrations_on, with_impact
from console.planning.webhooks import with_dead_webhooks
from console.session import Session
from console.sources.live.inspector import Inspector
from console.text.address import addressed
from console.text.phrases import listing

AT_ONCE = 8
RECENT = 3.0
"""For a plan that is only shown, a control plane Lease may be this many seconds old. A write needs a new renewal."""
RECONNECT_TIME = 5.0


class PlanMaker:
    """Makes plans from objects that it reads afresh, and has no way to write.

    A task that RBAC would refuse, or whose result could not be seen in the cluster, is refused in the plan.
    """

    def __init__(
        self,
        session: Session,
        reader: Reader,
        inspector: Inspector,
        config: Config,
        kubectl: tuple[str, ...],
        namespaces: tuple[str, ...],
    ) -> None:
        self._session, self._reader, self._config = session, reader, config
        self._inspector, self._kubectl, self._namespaces = inspector, kubectl, namespaces
        self._actor = ""
        self._unwatched: list[Node] = []
        """The nodes that the session's selector leaves out, as last read."""

    def batch_size(self, request: Request) -> int:
        """How many nodes are acted on at once. Drains go one by one, as each moves pods onto the other nodes."""
        return 1 if ACTIONS[request.verb].evicts else self._config.batch_size

    async def plan(self, request: Request) -> Plan:
        await self._await_sources(request)
        self._actor = self._actor or await who_am_i(self._reader)
        if self._session.selector and (len(request.nodes) > 1 or ACTIONS[request.verb].evicts):
            watched = self._session.state.all(Node)
            self._unwatched = [node for node in await read_nodes(self._reader) if node.name not in watched]
        tasks = await self._tasks(request, None, renewed_since=self._session.now() - RECENT)
        return Plan(self._session.context, self._actor, request, tasks, self._batches(request), self._sweeping(tasks))

    async def replan(self, plan: Plan, batch: tuple[str, ...]) -> Plan:
        """Plans one batch again, just before it runs, and only for the objects that `plan` showed."""
        await self._await_sources(plan.request)
        request = request_for(plan, batch)
        tasks = await self._tasks(request, plan, renewed_since=self._session.now())
        return Plan(plan.context, plan.actor, request, kept_to(plan, tasks))

    async def _await_sources(self, request: Request) -> None:
        session, verb, action = self._session, request.verb, ACTIONS[request.verb]
        sources, about_pods = session.state.sources, action.aims_at in ("plugin", "devices") or action.removes_pods
        # The result is read from these watches. Without them, nothing could be verified.
        witnesses = ("nodes", "pods") if about_pods else ("nodes",)
        needs_rows = about_pods or action.returns_to_service
        needed = ("nodes", "pods", "daemonsets", "events", "leases") if needs_rows else witnesses
        await session.until(lambda: not sources.any_in("syncing", needed))
        await session.until(lambda: not sources.any_in("stale", witnesses), RECONNECT_TIME)
        for source in map(sources.get, witnesses):
            if source.state != "live":
                raise ConsoleError(f"cannot {verb} while {source.name} are {source.state}: {source.detail}")
        if action.evicts and not sources.covers("pods"):
            only = listing(self._namespaces)
            raise ConsoleError(f"cannot drain while reading only {only}: a drain must see the pods of every namespace")

    async def _tasks(self, request: Request, first: Plan | None, *, renewed_since: float) -> tuple[Task, ...]:
        shown = pod_uids(first) if first else {}
        if ACTIONS[request.verb].returns_to_service:
            await self._read_hardware(request.nodes)
        about_plugins = ACTIONS[request.verb].aims_at == "plugin"
        halted = await halted_parts(self._session, since=renewed_since) if about_plugins else ()
        self._session.settle()
        turns = asyncio.Semaphore(AT_ONCE)

        async def tasks_of(node: str) -> list[Task]:
            async with turns:
                return [await self._permitted(task) for task in await self._tasks_on(node, request, halted, shown)]

        reads = [asyncio.create_task(tasks_of(node)) for node in request.nodes]
        try:
            tasks = tuple(task for each in await asyncio.gather(*reads) for task in each)
        finally:
            for read in reads:
                read.cancel()
        tasks = with_dead_webhooks(tasks, self._session.state, self._session.now())
        if ACTIONS[request.verb].evicts:
            tasks = self._with_room(tasks, leaving=set((first.request if first else request).nodes))
        return with_impact(tasks, self._session.state) if ACTIONS[request.verb].removes_pods else tasks

    async def _read_hardware(self, nodes: tuple[str, ...]) -> None:
        """Reads the nodes' exporters and plugin logs afresh. The diagnosis reads those for only some nodes."""
        self._session.settle()
        for start in range(0, len(nodes), AT_ONCE):
            await asyncio.gather(*map(self._inspector.read_devices, nodes[start : start + AT_ONCE]))

    async def _tasks_on(
        self, name: str, request: Request, halted: tuple[str, ...] | None, shown: Mapping[str, str]
    ) -> list[Task]:
        session = self._session
        node = await read_node(self._reader, name)
        if node is None:
            return [Task(node=name, refusal="There is no such node.")]
        rows = session.diagnosis.devices_on(name)
        facts = Facts(
            at=session.now(),
            kubectl=self._kubectl,
            node=node,
            devices=rows,
            unread=unread_evidence(session.state, session.profiles, name, rows),
            sriov=session.state.get(SriovNodeState, name),
            halted=halted,
            claimants=claimants_on(session.state, name),
            profiles=session.profiles,
            migrations=migrations_on(session.state, name),
            eviction_strategy=default_strategy(session.state.statuses.of_role["operator"]),
            locks=tuple(session.state.reboot_locks[name]),
            tests=session.state.tests_on(name),
            last_fault=self._last_fault(name) if request.verb == "uncordon" else 0,
            address=session.address,
        )
        plan = ACTIONS[request.verb].planner()
        return await plan(
            PlanInputs(
                request, facts, self._reader, self._config, session.profiles, session.state, self._namespaces, shown
            )
        )

    def _last_fault(self, node: str) -> float:
        stories = ((moment.at, moment.story) for moment in self._session.timeline)
        shown = [
            (at, each.finding) for at, each in stories if isinstance(each, FindingChange) and each.change == "opened"
        ]
        shown += [(0, each) for each in self._session.diagnosis.findings()]
        return max((each.since or at for at, each in shown if each.alarming and node in each.nodes), default=0)

    async def _permitted(self, task: Task) -> Task:
        missing = await denied(self._reader, task.permissions)
        if not missing:
            return task
        needs = listing([str(permission) for permission in missing])
        refusal = (
            f"RBAC refuses {self._actor}: it needs {needs}. `{rbac_command(missing, task.method)}` prints the roles."
        )
        if task.method == "signal":
            words = ["devconsole", "restart", task.node, "--resource", task.devices[0].resource]
            restart = addressed(join(words), self._session.address)
            refusal += f" A restart also makes the plugin scan, and needs no exec: press R, or run `{restart}`."
        return replace(task, refusal=f"{refusal} {task.refusal}".strip())

    def _with_room(self, tasks: tuple[Task, ...], leaving: Collection[str]) -> tuple[Task, ...]:
        state = self._session.state
        staying = [node for node in (*state.all(Node).values(), *self._unwatched) if node.name not in leaving]
        return with_room(tasks, room_on((node, state.pods_on[node.name]) for node in staying))

    def _batches(self, request: Request) -> str:
        size = self.batch_size(request)
        if len(request.nodes) == 1 or ACTIONS[request.verb].only_looks:
            return f"{size} nodes at a time." if len(request.nodes) > size else ""
        order = "One node at a time." if size == 1 else f"One node first, then {size} at a time."
        stop = f"{order} The action stops at the first node that cannot be verified."
        if ACTIONS[request.verb].evicts:
            return f"{stop} Pods may land on a node later in this list, unless you cordon all the nodes first."
        return stop

    def _sweeping(self, tasks: tuple[Task, ...]) -> str:
        diagnosis, taken = self._session.diagnosis, set[tuple[str, str]]()
        for task in tasks:
            if task.method in ("replace", "signal"):
                taken.update(row.key for row in (*task.devices, *task.siblings))
            elif task.method in ("cordon", "drain", "evict"):
                taken.update(row.key for row in diagnosis.devices_on(task.node))
        totals = Counter({resource: total.nodes for resource, total in diagnosis.totals.items()})
        totals.update(resource for node in self._unwatched for resource in node.capacity)
        return sweeping(Counter(resource for _, resource in sorted(taken)), totals, self._config.confirm_share)
