"""Planning to restart a plugin, or to make it look for devices again."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.health.containers import main_container
from console.diagnosis.health.quotes import current_run, signed_lines
from console.model import codes
from console.model.findings import Device
from console.model.workloads import DaemonSet, Pod
from console.planning.facts import Facts, other_automation
from console.planning.hardware import clears_unhealthy_mark, returns_to_service
from console.planning.plan import Permission, Request, Task
from console.planning.plugin_choice import chosen_rows
from console.profiles import Profile, Profiles, Rescan, family_of, like, profile_named
from console.text.phrases import count, listing

FEW_PODS = 3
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
        served = [row for row in facts.devices if row.plugin == key]
        task = replace(
            base,
            pod=pod,
            devices=tuple(row for row in served if row in rows),
            siblings=tuple(row for row in served if row not in rows),
        )
        profile = profile_named(profiles, task.devices[0].profile)
        if pod is None:
            tasks.append(replace(base, refusal=f"{key} has just gone. Look again in a moment."))
        elif facts.node.ready is False:
            tasks.append(replace(base, refusal="The node is NotReady, so its kubelet would not act on this."))
        elif pod.deleted:
            tasks.append(replace(base, refusal=f"{key} is already being deleted."))
        elif request.verb == "rescan":
            tasks.append(_rescan(task, pod, facts, profile))
        else:
            tasks.append(_restart(task, pod, facts, profile))
    return tasks


def with_log(task: Task, lines: Sequence[str], profiles: Profiles) -> Task:
    """Adds what the plugin's log, read afresh, says against restarting it."""
    rows = (*task.devices, *task.siblings)
    family = family_of(profiles, rows[0].resource, profile_named(profiles, rows[0].profile))
    quoted = [row.finding.cause.text for row in rows if row.finding and row.finding.cause]
    signs = [sign for sign, _ in signed_lines([*quoted, *current_run(lines, family)], family)]
    working = sum(row.allocatable or 0 for row in rows)
    if working and (fatal := next((sign for sign in signs if sign.restart_loses_all), None)):
        lost = f"If restarted, the plugin may stay down, and you then lose its {count(working, 'allocatable device')}."
        return replace(task, hazard=f"{fatal.meaning} {lost} {task.hazard}".strip())
    offered = any(row.finding and row.finding.action == "restart" and not row.finding.cause for row in task.devices)
    if offered and (blocker := next((sign for sign in signs if sign.blocks_restart and not sign.names_resource), None)):
        return replace(task, risks=(f"A restart is not likely to help. {blocker.meaning}", *task.risks))
    return task


def _restart(task: Task, pod: Pod, facts: Facts, profile: Profile) -> Task:
    if refusal := _would_not_return(pod, facts):
        return replace(task, refusal=refusal)
    risks = [*other_automation(facts), *_doubts(task), *profile.restart_risks, *_may_not_return(pod, facts)]
    if profile.carries_migrations and facts.migrations:
        risks.insert(
            0, f"A live migration is in flight, and may fail if the plugin restarts: {listing(facts.migrations)}."
        )
    calm = ("No live migration is in flight on this node.",) * (profile.carries_migrations and not facts.migrations)
    if any(row.allocatable for row in (*task.devices, *task.siblings)):
        fate = (
            "fails with UnexpectedAdmissionError and is not retried"
            if "/" in task.devices[0].resource
            else "waits in ContainerCreating"
        )
        risks.append(f"A pod that arrives before the plugin is back {fate}.")
    return replace(
        task,
        method="replace",
        effect=f"Delete {pod.key}, then wait for its replacement and for {_counts(task.devices)}.",
        risks=tuple(risks),
        unread=facts.unread,
        hazard=clears_unhealthy_mark((*task.devices, *task.siblings)),
        notes=(*_holders(task, facts), *calm),
        commands=(facts.command("-n", pod.namespace, "delete", "pod", pod.name),),
        permissions=(Permission("delete", "pods", pod.namespace, pod.name),),
    )


def _would_not_return(pod: Pod, facts: Facts) -> str:
    if pod.owner_kind in ("", "Job"):
        return f"{pod.key} has no controller that would replace it."
    if pod.owner_kind == "Node":
        return f"{pod.key} is a static pod: deleting its mirror restarts nothing. Move its manifest on the node."
    key = f"{pod.namespace}/{pod.workload}"
    if pod.owner_kind == "DaemonSet" and key in facts.daemonsets:
        daemonset = facts.daemonsets[key]
        if daemonset is None or (isinstance(daemonset, DaemonSet) and daemonset.deleted):
            return f"DaemonSet {key} is gone or being deleted, so nothing would replace the pod."
        if isinstance(daemonset, DaemonSet) and (obstacle := daemonset.placement.obstacle(facts.node)):
            return f"DaemonSet {key} would not replace the pod: {obstacle}."
    if facts.halted:
        return f"Nothing would replace the pod: nobody is renewing the Lease of {listing(facts.halted)}."
    return ""


def _may_not_return(pod: Pod, facts: Facts) -> list[str]:
    risks, daemonset = [], facts.daemonsets.get(f"{pod.namespace}/{pod.workload}")
    if daemonset is None:
        risks.append(
            f"The pod belongs to the {pod.owner_kind} {pod.workload}, which may not put a new pod on this node."
        )
    elif isinstance(daemonset, str):
        risks.append(f"The DaemonSet cannot be read, so the pod may not come back: {daemonset.rstrip('.')}.")
    elif daemonset.host and pod.host and daemonset.host.image != pod.host.image:
        risks.append(f"The DaemonSet has changed: the new pod runs {daemonset.host.image}.")
    if facts.halted is None:
        risks.append("The control plane's Leases cannot be read, so the pod may not be replaced.")
    return risks


def _doubts(task: Task) -> list[str]:
    doubts = returns_to_service((*task.devices, *task.siblings), "may offer to new pods")
    for row in task.devices:
        if row.finding and row.finding.code == codes.DEVICES_UNHEALTHY:
            doubts.append(f"A restart may only hide the fault. {row.verdict}")
        elif row.finding and row.finding.alarming and row.finding.action in (None, "drain"):
            doubts.append(f"A restart is not likely to help. {row.finding.advice}")
    return list(dict.fromkeys(doubts))


def _rescan(task: Task, pod: Pod, facts: Facts, profile: Profile) -> Task:
    rescan, main = profile.rescan, main_container(pod)
    if why := _only_by_restart(task, rescan, running=bool(main and main.running_since)):
        restart = _restart(task, pod, facts, profile)
        if restart.refusal:
            return replace(restart, refusal=f"{why} {restart.refusal}")
        return replace(restart, effect=f"{why} {restart.effect}")
    task = replace(task, notes=_holders(task, facts))
    if rescan.method == "periodic":
        effect = f"The plugin scans every {rescan.period} s by itself. Wait for that, and change nothing."
        return replace(task, method="wait", period=rescan.period, effect=effect)
    assert main
    command = facts.command(
        "-n", pod.namespace, "exec", pod.name, "-c", main.name, "--", *signal_command(rescan.process)
    )
    return replace(
        task,
        method="signal",
        process=rescan.process,
        effect=f"Send SIGHUP to {rescan.process} in {pod.key}, then compare {_counts(task.devices)}.",
        risks=(*other_automation(facts), *_doubts(task), *profile.restart_risks),
        unread=facts.unread,
        hazard=clears_unhealthy_mark((*task.devices, *task.siblings)),
        commands=(command,),
        permissions=tuple(Permission(verb, "pods/exec", pod.namespace, pod.name) for verb in ("get", "create")),
    )


def _only_by_restart(task: Task, rescan: Rescan, *, running: bool) -> str:
    if rescan.method == "restart" or any(like(row.resource, rescan.except_for) for row in task.devices):
        return "Only a restart makes this plugin scan."
    if not running:
        return "The plugin is not running, so only a restart makes it scan."
    if rescan.method == "periodic" and any(row.registration == "not-registered" for row in task.devices):
        return "The kubelet would not see a rescan, so the plugin's pod must be restarted."
    return ""


def _counts(rows: tuple[Device, ...]) -> str:
    return listing([f"{row.resource} (now {row.counts})" for row in rows])


def _holders(task: Task, facts: Facts) -> tuple[str, ...]:
    served = [row.resource for row in (*task.devices, *task.siblings)]
    is_dra = any("/" not in resource for resource in served)
    pods, holders = [], []
    for pod in (each.pod for each in facts.residents if not each.pod.finished):
        held = sum((pod.requests or {}).get(resource, 0) for resource in served)
        if held or (is_dra and pod.key in facts.claimants):
            pods.append(pod)
            holders.append(f"{pod.key} ({held or 'by a claim'})")
    if not pods:
        return ("No pod holds the plugin's devices.",)
    jobs = [str(job) for job, _ in Counter(pod.job_key for pod in pods).most_common()]
    who = listing(holders) if len(pods) <= FEW_PODS else f"those of {listing(jobs)}"
    return (f"The plugin's devices are held by {count(len(pods), 'pod')}: {who}. Running pods keep their devices.",)
