"""Evicting chosen pods, and deleting failed ones."""

from msgspec.structs import replace

from console.actions.evictions import Evictions
from console.actions.fresh import read_budgets
from console.actions.plan_inputs import PlanInputs
from console.actions.task_run import Result, TaskRun
from console.planning.plan import Task
from console.planning.pods import plan_clean, plan_evict


async def plan_eviction(inputs: PlanInputs) -> list[Task]:
    facts = await inputs.facts_with_pods(every_daemonset=True)
    named = (each for each in facts.residents if each.pod.key in inputs.request.pods)
    # Nobody has agreed to evict a pod that has taken its name since the first plan.
    chosen = tuple(each for each in named if inputs.shown.get(each.pod.key, each.pod.uid) == each.pod.uid)
    budgets = await read_budgets(inputs.reader, chosen)
    return [plan_evict(inputs.request, replace(facts, residents=chosen, budgets=budgets))]


async def plan_cleaning(inputs: PlanInputs) -> list[Task]:
    return [plan_clean(await inputs.facts_with_pods(every_daemonset=False))]


async def remove(run: TaskRun) -> Result:
    return await Evictions(run).carry_out()
