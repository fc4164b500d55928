"""Planning to cordon, uncordon or drain. The filters and their order are kubectl drain's."""

from collections import Counter

from console.model.selectors import matches, parse_selector
from console.planning.facts import Budget, Facts, Resident, other_automation
from console.planning.plan import DrainOptions, Fate, Permission, Task
from console.text import count, listing


def plan_cordon(facts: Facts, *, cordon: bool) -> Task:
    node, verb = facts.node, "cordon" if cordon else "uncordon"
    if node.cordoned == cordon:
        return Task(node=node.name, node_uid=node.uid, effect=f"It is already {verb}ed. Change nothing.")
    broken = [row.resource for row in facts.devices if row.status in ("critical", "warning") and not cordon]
    return Task(
        node=node.name,
        node_uid=node.uid,
        method="cordon" if cordon else "uncordon",
        effect="Let no new pod be scheduled here. Running pods stay."
        if cordon
        else "Let pods be scheduled here again.",
        risks=(*other_automation(facts), *([f"{listing(broken)} is still not healthy."] if broken else [])),
        commands=(facts.command(verb, node.name),),
        permissions=(Permission("patch", "nodes", name=node.name),),
    )


def plan_drain(options: DrainOptions, facts: Facts, claimants: set[str]) -> Task:
    """`claimants` are the pods that hold DRA devices."""
    node, selector = facts.node, parse_selector(options.pod_selector)
    fates = _with_budgets(
        [(each, _fate(each, options, facts, claimants)) for each in facts.residents if matches(selector, each.labels)],
        options,
        facts,
    )
    evicted = [fate for fate in fates if fate.fate == "evict"]
    blocking = [fate.pod.key for fate in fates if fate.fate == "block"]
    verb, resource = ("delete", "pods") if options.disable_eviction else ("create", "pods/eviction")
    risks = other_automation(facts)
    if options.disable_eviction:
        risks.append("Pods are deleted, so disruption budgets are not honoured.")
    if node.ready is False:
        risks.append("The node is not Ready, so its pods will not finish terminating.")
    return Task(
        node=node.name,
        node_uid=node.uid,
        method="drain",
        effect=f"{'It is cordoned already. E' if node.cordoned else 'Cordon it, then e'}vict {count(len(evicted), 'pod')}.",
        refusal=f"The drain is blocked by {listing(blocking)}." if blocking else "",
        risks=tuple(risks),
        notes=tuple(_room_elsewhere(evicted, facts))
        + (("Disruption budgets cannot be read.",) if facts.budgets is None else ()),
        commands=_commands(options, facts),
        permissions=(
            *([] if node.cordoned else [Permission("patch", "nodes", name=node.name)]),
            *(Permission(verb, resource, namespace) for namespace in sorted({fate.pod.namespace for fate in evicted})),
        ),
        fates=tuple(sorted(fates, key=lambda fate: fate.fate)),
    )


def _fate(resident: Resident, options: DrainOptions, facts: Facts, claimants: set[str]) -> Fate:
    pod, losses = resident.pod, []
    if options.devices_only and (pod.finished or not (pod.requests or pod.key in claimants)):
        return Fate(pod, "skip", "holds no devices")
    if options.skip_wait_for_delete_timeout > 0 and 0 < pod.deleted < facts.at - options.skip_wait_for_delete_timeout:
        return Fate(pod, "skip", "has been terminating for too long to wait for")
    if resident.daemonset and not pod.finished:
        daemonset = facts.daemonsets.get(f"{pod.namespace}/{pod.workload}")
        if isinstance(daemonset, str):
            return Fate(pod, "block", f"its DaemonSet cannot be read: {daemonset}")
        if daemonset is None and not options.force:
            return Fate(pod, "block", "its DaemonSet is gone, so it would not come back (--force)")
        if daemonset is not None:
            if options.ignore_daemonsets:
                return Fate(pod, "skip", "belongs to a DaemonSet")
            return Fate(pod, "block", "belongs to a DaemonSet (--ignore-daemonsets)")
        losses.append("will not come back")
    if resident.mirror:
        return Fate(pod, "skip", "is a static pod")
    if pod.finished:
        return Fate(pod, "evict", "has finished; its message is saved first" if pod.message else "has finished")
    if resident.empty_dir:
        if not options.delete_emptydir_data:
            return Fate(pod, "block", "would lose its emptyDir data (--delete-emptydir-data)")
        losses.append("loses its emptyDir data")
    if not pod.owner_kind:
        if not options.force:
            return Fate(pod, "block", "has no controller, so it would not come back (--force)")
        losses.append("will not come back")
    losses += [f"holds {amount} {resource}" for resource, amount in (pod.requests or {}).items()]
    return Fate(pod, "evict", "; ".join(losses + ["holds DRA devices"] * (pod.key in claimants)))


def _with_budgets(pairs: list[tuple[Resident, Fate]], options: DrainOptions, facts: Facts) -> list[Fate]:
    spent, fates = Counter[str](), []
    for resident, fate in pairs:
        pod = resident.pod
        # The server does not consult budgets for these.
        exempt = options.disable_eviction or pod.finished or pod.deleted or pod.phase == "Pending"
        budgets = (
            [] if exempt or fate.fate != "evict" else [each for each in facts.budgets or () if _guards(each, resident)]
        )
        if len(budgets) > 1:
            names = listing([budget.name for budget in budgets])
            fate = Fate(pod, "block", f"has more than one disruption budget ({names}), which the server refuses")
        elif budgets:
            budget, key = budgets[0], f"{pod.namespace}/{budgets[0].name}"
            spent[key] += 1
            state = "within" if spent[key] <= budget.allowed else "must wait for"
            guard = f"{state} the budget {budget.name}, which allows {budget.allowed} now"
            fate = Fate(pod, "evict", "; ".join(filter(None, (guard, fate.why))))
        fates.append(fate)
    return fates


def _guards(budget: Budget, resident: Resident) -> bool:
    same_namespace = budget.namespace == resident.pod.namespace
    return same_namespace and budget.selector is not None and matches(budget.selector, resident.labels)


def _room_elsewhere(evicted: list[Fate], facts: Facts) -> list[str]:
    """By device counts alone: affinity, taints, CPU and memory can still keep a pod out."""
    notes, pods = [], [fate.pod for fate in evicted if fate.pod.requests and not fate.pod.finished]
    for resource in sorted({resource for pod in pods for resource in pod.requests or ()}):
        if resource not in facts.free_elsewhere:
            notes.append(f"Whether other nodes have free {resource} is not known.")
            continue
        free = list(facts.free_elsewhere[resource])
        needs = sorted((need for pod in pods if (need := (pod.requests or {}).get(resource))), reverse=True)
        total, homeless = sum(free), 0
        for need in needs:
            if fitting := [amount for amount in free if amount >= need]:
                free[free.index(min(fitting))] -= need
            else:
                homeless += 1
        verdict = f"no room for {count(homeless, 'pod')}" if homeless else "enough by count"
        notes.append(f"The evicted pods hold {sum(needs)} {resource}, and other nodes have {total} free: {verdict}.")
    return notes


def _commands(options: DrainOptions, facts: Facts) -> tuple[str, ...]:
    defaults = DrainOptions()
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name in options.__struct_fields__
        if name != "devices_only" and (value := getattr(options, name)) != getattr(defaults, name)
    ]
    command = facts.command("drain", facts.node.name, *flags)
    return (
        f"{command}  # for the pods with devices only, which kubectl cannot select"
        if options.devices_only
        else command,
    )
