"""Draining: cordon, evict what the plan named, and say what is left."""

from msgspec.structs import replace

from console.actions.cordon import drain_note, set_cordon
from console.actions.evictions import Evictions
from console.actions.fresh import read_budgets
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import Result, TaskRun
from console.kube.api import KubeError
from console.planning.drain import plan_drain
from console.planning.facts import DRAIN_ANNOTATION
from console.planning.plan import Task
from console.sources.kinds import NODES


async def plan(inputs: PlanInputs) -> list[Task]:
    facts = await inputs.facts_with_pods(every_daemonset=True)
    return [plan_drain(inputs.request, replace(facts, budgets=await read_budgets(inputs.reader, facts.residents)))]


async def drain(run: TaskRun) -> Result:
    if run.request.reason or not run.task.cordoned:
        cordoned = await set_cordon(run)
        if cordoned.outcome != "verified":
            return Result(cordoned.outcome, f"{cordoned.text} No pod was evicted.")
        run.say("Cordoned.")
    elif note := drain_note(run):
        metadata = {"uid": run.task.node_uid, "annotations": {DRAIN_ANNOTATION: note}}
        try:
            await run.writer.patch(NODES.path(name=run.task.node), {"metadata": metadata})
        except KubeError as error:  # draining a cordoned node needs no right to patch the node
            run.say(f"Other consoles cannot be told of this drain: {str(error).rstrip('.')}.")
    return await Evictions(run).carry_out()
