"""Making a plan for a request. Nothing here can write, so --dry-run and --readonly can use it."""

import asyncio
from collections import Counter
from functools import partial

from msgspec.structs import replace

from console.actions.access import denied, who_am_i
from console.actions.fresh import read_budgets, read_daemonset, read_node, read_residents
from console.config import Config
from console.diagnosis.candidates import is_control_plane
from console.errors import ConsoleError
from console.kube.api import Reader
from console.model.locks import Lease
from console.model.nodes import Node, SriovNodeState
from console.planning.drain import plan_cordon, plan_drain
from console.planning.facts import Facts
from console.planning.plan import Permission, Plan, Request, Task
from console.planning.plugin import plan_plugin
from console.probe.manifest import DEADLINE
from console.session import Session
from console.text import listing

AT_ONCE = 8


class Planner:
    def __init__(
        self,
        session: Session,
        reader: Reader,
        config: Config,
        kubectl: tuple[str, ...],
        namespaces: tuple[str, ...] = (),
    ) -> None:
        self._session, self._reader, self._config = session, reader, config
        self._kubectl, self._namespaces = kubectl, namespaces
        self._actor = ""

    def batch_size(self, request: Request) -> int:
        """Drains go one by one, because each moves pods onto the nodes of the next."""
        return 1 if request.verb == "drain" else self._config.batch_size

    async def plan(self, request: Request) -> Plan:
        sources, turns = self._session.state.sources, asyncio.Semaphore(AT_ONCE)
        about_plugins = request.verb in ("restart", "rescan")
        needed = (
            ("nodes", "pods", "daemonsets", "events", "leases")
            if about_plugins or request.verb == "drain"
            else ("nodes",)
        )
        await self._session.until(lambda: not sources.any_in("syncing", needed))
        # The result is read from these watches. Without them, nothing could be verified.
        for source in map(sources.get, needed[:2]):
            if source.state != "live":
                raise ConsoleError(f"cannot {request.verb} while {source.name} are {source.state}: {source.detail}")
        self._session.settle()
        self._actor = self._actor or await who_am_i(self._reader)
        halted = await self._halted() if about_plugins else ()

        async def tasks_of(node: str) -> list[Task]:
            async with turns:
                return [await self._permitted(task) for task in await self._tasks(request, node, halted)]

        tasks = tuple(task for each in await asyncio.gather(*map(tasks_of, request.nodes)) for task in each)
        size = self.batch_size(request)
        batches = f"One node first, then {size} at a time. It stops at the first that cannot be verified."
        in_batches = len(request.nodes) > 1 and request.verb != "probe"
        return Plan(self._session.context, self._actor, request, tasks, batches * in_batches, self._sweeping(tasks))

    async def _tasks(self, request: Request, name: str, halted: tuple[str, ...]) -> list[Task]:
        state = self._session.state
        node = await read_node(self._reader, name)
        if node is None:
            return [Task(node=name, refusal="There is no such node.")]
        facts = Facts(
            at=self._session.now(),
            kubectl=self._kubectl,
            node=node,
            devices=self._session.diagnosis.devices_on(name),
            sriov=state.get(SriovNodeState, name),
            halted=halted,
        )
        if request.verb == "probe":
            return [self._probe(node)]
        if request.verb in ("cordon", "uncordon"):
            return [plan_cordon(facts, cordon=request.verb == "cordon")]
        draining = request.verb == "drain"
        residents = await read_residents(
            self._reader, name, () if draining else self._namespaces, request.drain.chunk_size
        )
        owners = {
            f"{each.pod.namespace}/{each.pod.workload}"
            for each in residents
            if each.daemonset and (draining or each.pod.host)
        }
        facts = replace(
            facts, residents=residents, daemonsets={key: await read_daemonset(self._reader, key) for key in owners}
        )
        if not draining:
            return plan_plugin(request, facts, self._session.profiles)
        facts = replace(
            facts, budgets=await read_budgets(self._reader, residents), free_elsewhere=self._free_outside(request.nodes)
        )
        return [plan_drain(request.drain, facts, {pod for claim in state.claims_at[name] for pod in claim.pods})]

    def _probe(self, node: Node) -> Task:
        settings = self._config.probe
        return Task(
            node=node.name,
            node_uid=node.uid,
            method="probe",
            effect=f"Run a pod of {settings.image} in {settings.namespace}, and read its log.",
            notes=(
                "It mounts the kubelet's two socket directories read-only, with no capabilities and no token.",
                f"It is removed when the console exits, and ends by itself after {DEADLINE // 60} minutes.",
            ),
            permissions=(
                *(Permission(verb, "pods", settings.namespace) for verb in ("create", "get", "delete")),
                Permission("get", "pods/log", settings.namespace),
            ),
        )

    async def _permitted(self, task: Task) -> Task:
        if task.refusal or not (missing := await denied(self._reader, task.permissions)):
            return task
        needs = listing(list(map(str, missing)))
        return replace(
            task, refusal=f"RBAC refuses {self._actor}: it needs {needs}. `devconsole rbac --write` prints the roles."
        )

    def _free_outside(self, targets: tuple[str, ...]) -> dict[str, list[int]]:
        state, free = self._session.state, dict[str, list[int]]()
        if self._session.selector or not state.sources.covers("pods"):
            return free
        for row in self._session.diagnosis.devices.values():
            amounts, node = free.setdefault(row.resource, []), state.get(Node, row.node)
            if node and node.ready and not node.cordoned and node.name not in targets:
                amounts.append(max(0, (row.allocatable or 0) - (row.in_use or 0)))
        return free

    async def _halted(self) -> tuple[str, ...]:
        """A fresh time in a Lease is not enough: its holder may have died a moment ago. So wait to see a renewal."""
        session, halted = self._session, []
        state = session.state
        if state.sources.get("leases").state != "live":
            return ()

        def verdict(lease: Lease) -> str:
            current, history = state.locks.get(lease.title), state.lock_histories.get(lease.title)
            if not (current and current.lock and history):
                return "hidden"
            quiet = session.now() - history.since
            if current.lock.holder and history.renewal_seen and quiet < current.lock.duration / 5:
                return "renewing"
            return "halted" if quiet > max(current.lock.duration, 5) else ""

        for lease in [each for each in state.all(Lease).values() if is_control_plane(each)]:
            if (verdict(lease) or await session.until(partial(verdict, lease))) == "halted":
                halted.append(lease.name)
        return tuple(halted)

    def _sweeping(self, tasks: tuple[Task, ...]) -> str:
        diagnosis = self._session.diagnosis
        taken = {
            row.key
            for task in tasks
            if task.method in ("replace", "signal", "cordon", "drain")
            for row in task.devices or diagnosis.devices_on(task.node)
        }
        for resource, nodes in Counter(resource for _, resource in taken).most_common():
            total = diagnosis.totals[resource].nodes if resource in diagnosis.totals else nodes
            if nodes > max(1, self._config.confirm_share * total):
                return f"This takes out {nodes} of the {total} nodes with {resource}."
        return ""
