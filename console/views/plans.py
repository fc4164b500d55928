"""An action's plan and outcomes as JSON. The format is public: add fields, and never change or remove any."""

from collections.abc import Iterable

from console.model.observations import ActionStep, Outcome
from console.planning.plan import Plan, Task
from console.views.as_json import SCHEMA, Json, device_test_json


def action_json(plan: Plan, steps: Iterable[ActionStep], outcome: Outcome | None) -> Json:
    """`outcome` is None if the action was not carried out."""
    return {
        "schema": SCHEMA,
        "context": plan.context,
        "verb": plan.request.verb,
        "actor": plan.actor,
        "plan": {
            "title": plan.title,
            "needsConfirm": bool(plan.sweeping),
            "needsAcceptLoss": bool(plan.hazards),
            "tasks": [_task_json(task) for task in plan.tasks],
        },
        "outcome": outcome,
        "outcomes": [
            {
                "node": node,
                "outcome": step.outcome,
                "text": step.text,
                "test": step.test and device_test_json(step.test),
            }
            for step in steps
            if step.outcome
            for node in step.nodes
        ],
    }


def _task_json(task: Task) -> Json:
    return {
        "node": task.node,
        "resources": [row.resource for row in task.devices],
        "effect": task.effect or None,
        "refusal": task.refusal or None,
        "danger": task.hazard or None,
        "risks": [*task.risks, *task.unread],
        "jobs": task.impact,
        "notes": task.notes,
        "pods": [{"pod": each.pod.key, "fate": each.fate, "why": each.why or None} for each in task.fates],
        "commands": task.commands,
    }
