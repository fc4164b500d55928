"""Planning to restart a plugin, or to make it look for devices again."""

from msgspec.structs import replace

from console.diagnosis.choice import chosen_rows
from console.diagnosis.plugins import main_container
from console.model.findings import Device
from console.model.workloads import DaemonSet, Pod
from console.planning.facts import Facts, other_automation
from console.planning.plan import Permission, Request, Task
from console.profiles import Profile, Profiles, like, profile_named
from console.text import count, listing

# Only shell built-ins, because many plugin images have little else. A pod can share its process namespace, so the
# plugin need not be process 1, and only processes with this container's root are considered.
SIGNAL_SCRIPT = (
    'for p in /proc/[0-9]*; do [ "$p/root" -ef / ] && [ "${p#/proc/}" != $$ ] || continue; read -r name <"$p/comm"; '
    'all="$all ${p#/proc/}"; [ "$name" = "$1" ] && named="$named ${p#/proc/}"; done; set -- ${named:-$all}; '
    '[ $# = 1 ] || { echo "cannot tell which process is the plugin"; exit 1; }; kill -HUP $1 && echo "process $1"'
)


def signal_command(process: str) -> list[str]:
    return ["sh", "-c", SIGNAL_SCRIPT, "sh", process[:15]]  # the kernel keeps only that much of a name


def plan_plugin(request: Request, facts: Facts, profiles: Profiles) -> list[Task]:
    """One task for each plugin of the node that the request is about."""
    base = Task(node=facts.node.name, node_uid=facts.node.uid)
    rows, refusal = chosen_rows(facts.devices, request.resources, request.verb)
    if refusal:
        return [replace(base, refusal=refusal)]
    tasks = []
    for key in dict.fromkeys(row.plugin for row in rows):
        pod = next((each.pod for each in facts.residents if each.pod.key == key), None)
        task = replace(base, pod=pod, devices=tuple(row for row in rows if row.plugin == key))
        profile = profile_named(profiles, task.devices[0].profile)
        if pod is None:
            tasks.append(replace(base, refusal=f"{key} has just gone. Look again in a moment."))
        elif facts.node.ready is False:
            tasks.append(replace(base, refusal="The node is not Ready, so its kubelet would not act on this."))
        else:
            tasks.append((_rescan if request.verb == "rescan" else _restart)(task, pod, facts, profile))
    return tasks


def _restart(task: Task, pod: Pod, facts: Facts, profile: Profile) -> Task:
    if refusal := _would_not_return(pod, facts):
        return replace(task, refusal=refusal)
    risks = [*other_automation(facts), *_doubts(task.devices), *profile.restart_risks]
    daemonset = facts.daemonsets.get(f"{pod.namespace}/{pod.workload}")
    if isinstance(daemonset, DaemonSet) and daemonset.host and pod.host and daemonset.host.image != pod.host.image:
        risks.append(f"The DaemonSet has changed: the new pod runs {daemonset.host.image}.")
    if pod.owner_kind != "DaemonSet":
        risks.append(f"It belongs to a {pod.owner_kind}, which may put the new pod on another node.")
    elif isinstance(daemonset, str):
        risks.append(f"Its DaemonSet cannot be read, so it is not certain that the pod comes back: {daemonset}")
    if any(row.allocatable for row in facts.devices if row.plugin == pod.key):
        risks.append("A pod that arrives before the plugin is back is refused for good.")
    return replace(
        task,
        method="replace",
        effect=f"Delete {pod.key}, then wait for its replacement and for {_counts(task.devices)}.",
        risks=tuple(risks),
        notes=_holders(task, facts),
        commands=(facts.command("-n", pod.namespace, "delete", "pod", pod.name),),
        permissions=(Permission("delete", "pods", pod.namespace, pod.name),),
    )


def _would_not_return(pod: Pod, facts: Facts) -> str:
    if pod.deleted:
        return f"{pod.key} is already being deleted."
    if pod.owner_kind in ("", "Job"):
        return f"{pod.key} has no controller that would replace it."
    if pod.owner_kind == "Node":
        return f"{pod.key} is a static pod: deleting its mirror restarts nothing. Move its manifest on the node."
    if pod.owner_kind == "DaemonSet":
        key = f"{pod.namespace}/{pod.workload}"
        daemonset = facts.daemonsets.get(key)
        if daemonset is None or (isinstance(daemonset, DaemonSet) and daemonset.deleted):
            return f"DaemonSet {key} is gone or being deleted, so nothing would replace the pod."
        if isinstance(daemonset, DaemonSet) and (obstacle := daemonset.placement.obstacle(facts.node)):
            return f"DaemonSet {key} would not replace the pod: {obstacle}."
    if facts.halted:
        return f"Nothing would replace the pod: {listing(facts.halted)} stopped renewing its Lease."
    return ""


def _doubts(rows: tuple[Device, ...]) -> list[str]:
    doubts = []
    for row in rows:
        if row.finding and row.finding.code == "devices-unhealthy":
            doubts.append(f"A restart may only hide the fault. {row.verdict}")
        elif row.finding and row.finding.alarming and row.finding.action in (None, "drain"):
            doubts.append(f"A restart is not likely to help. {row.finding.advice}")
    return list(dict.fromkeys(doubts))


def _rescan(task: Task, pod: Pod, facts: Facts, profile: Profile) -> Task:
    rescan, main = profile.rescan, main_container(pod)
    # Only a plugin that runs and is connected can be asked, and a new configuration may need more than a scan.
    excepted = any(like(row.resource, rescan.except_for) for row in task.devices)
    unheard = rescan.method == "periodic" and any(row.registration == "not-registered" for row in task.devices)
    if rescan.method == "restart" or excepted or unheard or not (main and main.running_since):
        restart = _restart(task, pod, facts, profile)
        return replace(restart, effect=f"Only a restart makes this plugin scan. {restart.effect}")
    task = replace(task, notes=_holders(task, facts))
    if rescan.method == "periodic":
        effect = f"The plugin scans every {rescan.period} s by itself. Wait for that, and change nothing."
        return replace(task, method="wait", period=rescan.period, effect=effect)
    return replace(
        task,
        method="signal",
        process=rescan.process,
        effect=f"Send SIGHUP to {rescan.process} in {pod.key}, then compare {_counts(task.devices)}.",
        risks=(*other_automation(facts), *_doubts(task.devices), *profile.restart_risks),
        commands=(
            facts.command(
                "-n", pod.namespace, "exec", pod.name, "-c", main.name, "--", *signal_command(rescan.process)
            ),
        ),
        permissions=tuple(Permission(verb, "pods/exec", pod.namespace, pod.name) for verb in ("get", "create")),
    )


def _counts(rows: tuple[Device, ...]) -> str:
    return listing([f"{row.resource} (now {row.counts})" for row in rows])


def _holders(task: Task, facts: Facts) -> tuple[str, ...]:
    served = {row.resource for row in facts.devices if task.pod and row.plugin == task.pod.key}
    holders = [
        f"{each.pod.key} ({sum(amount for name, amount in each.pod.requests.items() if name in served)})"
        for each in facts.residents
        if each.pod.requests and served & each.pod.requests.keys() and not each.pod.finished
    ]
    if not holders:
        return ("No pod holds its devices.",)
    return (f"Its devices are held by {count(len(holders), 'pod')}, and stay so: {listing(holders, 8)}.",)
