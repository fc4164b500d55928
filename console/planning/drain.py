"""Planning to drain. The filters and their order are kubectl drain's."""

from collections import Counter
from collections.abc import Iterable

from console.model.inspections import PROBE_LABEL
from console.model.selectors import matches, parse_selector
from console.model.workloads import Pod
from console.planning.cordon import handover_notes
from console.planning.facts import DRAIN_ANNOTATION, Facts, Resident, other_automation
from console.planning.machines import of_a_machine
from console.planning.plan import DrainOptions, Fate, Permission, Request, Task
from console.text.phrases import count, listing


def plan_drain(request: Request, facts: Facts) -> Task:
    node, options = facts.node, request.drain
    fates = _fates(options, facts)
    evicted = [fate.pod for fate in fates if fate.fate == "evict"]
    blocking = [fate.pod.key for fate in fates if fate.fate == "block"]

    verb, resource = ("delete", "pods") if options.disable_eviction else ("create", "pods/eviction")
    permissions = [Permission(verb, resource, namespace) for namespace in sorted({pod.namespace for pod in evicted})]
    removal = f"{'delete' if options.disable_eviction else 'evict'} {count(len(evicted), 'pod')}"
    effect = (
        f"The node is cordoned already. {removal.capitalize()}."
        if node.cordoned
        else f"Cordon the node, then {removal}."
    )
    risks, notes = other_automation(facts), list[str]()
    if request.reason or not node.cordoned:
        permissions.insert(0, Permission("patch", "nodes", name=node.name))
        notes += handover_notes(node)
    if evicted:
        notes.append(f"The annotation {DRAIN_ANNOTATION} tells other consoles of this drain.")
    if options.disable_eviction:
        risks.append("Pods are deleted, so disruption budgets are not honoured.")
    if node.ready is False:
        risks.append("The node is NotReady, so its pods will stay Terminating.")
    if facts.budgets is None:
        notes.append("Disruption budgets cannot be read, so any eviction may have to wait for one.")
    if any(pod.key in facts.claimants for pod in evicted):
        notes.append("Whether other nodes have free DRA devices is not known.")
    return Task(
        node=node.name,
        node_uid=node.uid,
        method="drain",
        effect=effect,
        refusal=f"The drain is blocked by {listing(blocking)}." if blocking else "",
        risks=tuple(risks),
        notes=tuple(notes),
        commands=(_command(request, facts),),
        permissions=tuple(permissions),
        cordoned=node.cordoned,
        fates=tuple(sorted(fates, key=lambda fate: fate.fate)),
    )


def fates_when_chosen(facts: Facts) -> list[Fate]:
    """Returns the fates of pods that the user named one by one. Naming a pod is consent to what --force would guard."""
    return _fates(DrainOptions(force=True, delete_emptydir_data=True, ignore_daemonsets=True), facts)


def latecomers(options: DrainOptions, task: Task, residents: Iterable[Resident]) -> list[str]:
    """The pods that arrived after the plan, and that the drain would have evicted. Nobody has agreed to that."""
    planned = {fate.pod.uid for fate in task.fates}
    return [
        each.pod.key
        for each in _selected(options, residents)
        if each.pod.uid not in planned
        and not (each.daemonset or each.mirror or each.pod.finished)
        and (each.pod.requests or not options.devices_only)
    ]


def _selected(options: DrainOptions, residents: Iterable[Resident]) -> list[Resident]:
    selector = parse_selector(options.pod_selector)
    return [each for each in residents if matches(selector, each.labels)]


def _fates(options: DrainOptions, facts: Facts) -> list[Fate]:
    spent, fates = Counter[tuple[str, str]](), []
    for resident in _selected(options, facts.residents):
        fate = _filtered(resident, options, facts)
        if fate.fate == "evict" and not options.disable_eviction:
            fate = _budgeted(fate, resident, facts, spent)
        fates.append(of_a_machine(fate, facts, deletes=options.disable_eviction))
    return fates


def _filtered(resident: Resident, options: DrainOptions, facts: Facts) -> Fate:
    pod = resident.pod
    if options.devices_only and (pod.finished or not _holdings(pod, facts)):
        return Fate(pod, "skip", "holds no devices")
    if options.skip_wait_for_delete_timeout > 0 and 0 < pod.deleted < facts.at - options.skip_wait_for_delete_timeout:
        return Fate(pod, "skip", "has been terminating for too long to wait for")

    if resident.daemonset and not pod.finished and (fate := _by_daemonset(pod, options, facts)):
        return fate
    if resident.labels.get(PROBE_LABEL[0]) == PROBE_LABEL[1]:
        return Fate(pod, "skip", "is the console's own probe")
    if pod.is_test and not pod.finished:
        return Fate(pod, "skip", "is the console's own test, which ends by itself")
    if resident.mirror:
        return Fate(pod, "skip", "is a static pod")
    if pod.finished:
        return Fate(pod, "evict", "has finished; its message is saved first" if pod.message else "has finished")
    return _by_losses(resident, options, _holdings(pod, facts))


def _holdings(pod: Pod, facts: Facts) -> list[str]:
    holdings = [f"holds {amount} {resource}" for resource, amount in (pod.requests or {}).items()]
    return [*holdings, "holds DRA devices"] if pod.key in facts.claimants else holdings


def _by_daemonset(pod: Pod, options: DrainOptions, facts: Facts) -> Fate | None:
    """Returns the fate of a DaemonSet's pod, or None if the DaemonSet is gone."""
    daemonset = facts.daemonsets.get(f"{pod.namespace}/{pod.workload}")
    if daemonset is None:
        return None
    if isinstance(daemonset, str):
        return Fate(pod, "block", f"its DaemonSet cannot be read: {daemonset}")
    if options.ignore_daemonsets:
        return Fate(pod, "skip", "belongs to a DaemonSet")
    return Fate(pod, "block", "belongs to a DaemonSet (--ignore-daemonsets)")


def _by_losses(resident: Resident, options: DrainOptions, holdings: list[str]) -> Fate:
    """Returns the fate of a pod by what its eviction would lose. All the objections are named, to save a second try."""
    pod, losses = resident.pod, []
    if resident.empty_dir:
        losses.append(("loses its emptyDir data", "--delete-emptydir-data", options.delete_emptydir_data))
    if resident.daemonset or not pod.owner_kind:
        cause = "its DaemonSet is gone" if resident.daemonset else "it has no controller"
        losses.append((f"will not come back, because {cause}", "--force", options.force))
    if objections := [f"{loss} ({flag})" for loss, flag, accepted in losses if not accepted]:
        return Fate(pod, "block", "; ".join(objections + holdings))
    return Fate(pod, "evict", "; ".join([loss for loss, _, _ in losses] + holdings))


def _budgeted(fate: Fate, resident: Resident, facts: Facts, spent: Counter[tuple[str, str]]) -> Fate:
    """Returns the fate with what the pod's disruption budget will allow, after the evictions that `spent` counts."""
    pod = resident.pod
    budgets = [budget for budget in facts.budgets or () if budget.guards(resident)]
    if not budgets or pod.finished or pod.deleted or pod.phase == "Pending":
        return fate
    if len(budgets) > 1:
        names = listing([budget.name for budget in budgets])
        return Fate(pod, "block", f"has more than one disruption budget ({names}), which the server refuses")
    budget, must_wait = budgets[0], False
    if budget.frees_unready and not pod.ready:
        guard = f"is not ready, so the PDB {budget.name} lets it go"
    else:
        spent[budget.namespace, budget.name] += 1
        must_wait = spent[budget.namespace, budget.name] > budget.allowed
        verdict = "must wait for" if must_wait else "within"
        guard = f"{verdict} the PDB {budget.name} (allowed disruptions: {budget.allowed})"
    return Fate(pod, "evict", f"{guard}; {fate.why}" if fate.why else guard, budget.name, must_wait)


def _command(request: Request, facts: Facts) -> str:
    options, defaults, flags = request.drain, DrainOptions(), []
    for name in options.__struct_fields__:
        flag, value = f"--{name.replace('_', '-')}", getattr(options, name)
        if name != "devices_only" and value != getattr(defaults, name):
            flags.append(flag if value is True else f"{flag}={value}")
    if request.timeout:
        flags.append(f"--timeout={request.timeout:g}s")
    command = facts.command("drain", facts.node.name, *flags)
    if options.devices_only:
        return f"{command}  # for the pods with devices only, which kubectl cannot select"
    return command
