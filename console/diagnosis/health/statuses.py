"""The symptoms of a controller, of a node, and of any object that has a status."""

from console.diagnosis.health.log_lines import may_explain, shortened
from console.diagnosis.health.origins import step_for
from console.diagnosis.health.quotes import Quote, sign_of
from console.diagnosis.health.symptom import Symptom
from console.diagnosis.now import Now
from console.model.statuses import Condition, ObjectStatus
from console.model.workloads import DaemonSet, Deployment
from console.profiles import Profiles
from console.state.cluster import State

LONGEST_RETRY = 1000
"""A controller whose pod is refused tries again within this many seconds."""
_BAD_STATES = ("notready", "error", "failed", "degraded", "crashloopbackoff", "closed")


def own_words(source: str, at: float, text: str, family: Profiles) -> Quote:
    return Quote(source, at, shortened(text), sign_of(text, family))


def refusal_of(state: State, family: Profiles, controller: DaemonSet | Deployment, now: Now) -> Symptom | None:
    """Returns the symptom of a controller whose pods the API server refuses."""
    title = f"{type(controller).__name__} {controller.key}"
    if isinstance(controller, Deployment):
        if controller.refusal is None:
            return None
        quote = own_words("deployments", controller.refusal.since, controller.refusal.message, family)
    else:
        event = max(state.events_about[title], key=lambda each: each.at, default=None)
        if event is None or event.at < controller.created or not now.before(event.at + LONGEST_RETRY):
            return None
        quote = own_words("daemonset-events", event.at, event.message, family)
    step = step_for(quote.text, step_for("Error creating"))
    return Symptom(object=title, state="cannot create its pod", brief="pod refused", quotes=(quote,), step=step)


def status_symptom(status: ObjectStatus, family: Profiles) -> Symptom | None:
    """Returns what an object says is wrong with it. A status about an earlier generation says nothing."""
    if status.deleted or status.is_outdated:
        return None
    unmet = [each for each in status.conditions if each.is_unmet]
    if not unmet and not status.state.lower().startswith(_BAD_STATES):
        return None
    # The condition that sums up often has no message, or only repeats that something is not ready.
    unmet.sort(key=lambda each: (not sign_of(each.message, family), not may_explain(each.message), not each.message))
    worded = [(each.since, each.message) for each in unmet if each.message] + [(0, status.message)] * bool(
        status.message
    )
    texts = worded or [(each.since, str(each)) for each in unmet] or [(0, status.state)]
    return Symptom(
        object=status.reference,
        state="is not ready",
        brief="not ready",
        quotes=tuple(own_words(status.resource, at, text, family) for at, text in texts[:3]),
        since=unmet[0].since if unmet else 0,
    )


def condition_symptom(node: str, condition: Condition, family: Profiles) -> Symptom:
    return Symptom(
        object=f"Node {node}",
        state=f"has the condition {condition.type}={condition.status}",
        brief=f"{condition.type}={condition.status}",
        quotes=(
            own_words("conditions", condition.since, condition.message or condition.reason or str(condition), family),
        ),
        since=condition.since,
        step="An agent on the node, such as node-problem-detector, set this condition. Read that agent's log and the "
        "node's dmesg.",
    )
