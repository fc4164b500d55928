"""Joining what is said about the hardware to a row's verdict: which device, which fault, whose, and what to do."""

from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.hardware.physical import is_same, physical_devices_of
from console.diagnosis.devices.hardware.reports import EXPORTER, PLUGINS_LOG, hardware_faults, is_mild
from console.diagnosis.devices.verdict import Verdict
from console.model import codes
from console.model.findings import Account, Cause, Evidence, Remedy
from console.model.hardware import HardwareFault, PhysicalDevice, Repair, name_of
from console.model.workloads import Pod
from console.text.phrases import in_quotes, listing

REPAIRS: dict[Repair, str] = {
    "none": "This Xid needs no repair.",
    "application": "The application causes this Xid, and the GPU needs no repair: restart the application.",
    "unknown": "Cordon the node, and read its dmesg and the health agent's own report.",
    "reset": "Cordon the node, stop the GPU's pods, and reset that GPU (nvidia-smi --gpu-reset), or else reboot.",
    "reboot": "Cordon, drain and reboot the node. If the fault comes back, have the device replaced.",
    "support": "Cordon and drain the node, and open a case with the vendor. The device may need replacing.",
}
_SHOWN_BY_COUNTS = (codes.DEVICES_UNHEALTHY, codes.DEVICES_LOST, codes.DEVICES_UNDISCOVERED)


def with_hardware(facts: ResourceFacts, verdict: Verdict) -> Verdict:
    if verdict.status == "info" and verdict.code != codes.MAINTENANCE:
        return verdict
    faults = hardware_faults(facts)
    if not (faults or facts.may_know_devices):
        return verdict
    verdict = replace(verdict, physical=physical_devices_of(facts, faults))
    if not faults:
        return verdict
    worst = faults[0]
    evidence = [Evidence(each.source, each.at, each.text) for each in faults[:6] if each.source != PLUGINS_LOG]
    verdict = replace(verdict, hardware=tuple(faults[:8]), evidence=[*evidence, *verdict.evidence])
    if worst.kind != "fault":
        return _with_a_remark(facts, verdict, faults)
    devices = [each for each in verdict.physical if each.health == "faulty"]
    told = _account(facts, worst, devices, verdict).with_impact(_others(faults)).with_impact(_holders(facts, devices))
    verdict = replace(
        verdict,
        bad_holders=tuple(dict.fromkeys((*verdict.bad_holders, *(pod for each in devices for pod in each.holders)))),
    )
    if verdict.code in _SHOWN_BY_COUNTS:
        advice = REPAIRS[worst.repair] if worst.repair != "unknown" else verdict.advice
        return replace(verdict.because(told), advice=advice, action=_action(facts), brief=_brief(worst, devices))
    # A driver that is down makes an agent complain too, and is then the better lead. So is any fault beside a mild Xid.
    is_grave = worst.xid and not is_mild(facts.family, worst)
    if verdict.alarming and not is_grave and verdict.code != codes.MAINTENANCE_STUCK:
        return verdict.with_note(str(told))
    return replace(_hardware_fault(facts, verdict, worst, told), brief=_brief(worst, devices))


def _hardware_fault(facts: ResourceFacts, above: Verdict, fault: HardwareFault, told: Account) -> Verdict:
    work = above.maintenance
    is_in_hand = work is not None and above.code != codes.MAINTENANCE_STUCK
    still = (
        f"All {facts.allocatable} {facts.resource} are still allocatable."
        if facts.allocatable and facts.allocatable == facts.capacity
        else ""
    )
    repairing = f"{work.actor} has marked the node ({work.state})." if work else ""
    # A repair is in vain if the driver would not come up after it, so that error stays in sight.
    is_driver_down = above.code == codes.DRIVER_STACK_DOWN
    told = told.with_impact("" if is_driver_down else still).with_note(repairing)
    told = told.with_note(" ".join(above.notes) if above.status == "healthy" else "")
    return replace(
        above.telling(told.with_note(f"Also: {above.account}" if is_driver_down else "")),
        status="warning" if facts.allocatable else "critical",
        code=codes.HARDWARE_FAULT,
        identity=fault.name,
        title=f"Xid {fault.xid} is reported" if fault.xid else f"{fault.source} reports a hardware fault",
        advice=f"Let {work.actor} finish. If it does not: {REPAIRS[fault.repair]}"
        if work and is_in_hand
        else REPAIRS[fault.repair],
        action=None if is_in_hand else _action(facts),
        since=fault.at if fault.source != EXPORTER else 0,
        cause=told.cause or Cause(f"Node {facts.node.name}", fault.text),
        reads=above.reads if is_driver_down else (),
        container=above.container if is_driver_down else "",
    )


def _brief(fault: HardwareFault, devices: Sequence[PhysicalDevice]) -> str:
    index = fault.index or next((each.reading.index for each in devices if is_same(each.reading, fault)), "")
    what, gpu = f"Xid {fault.xid}" if fault.xid else "hardware fault", f"GPU {index}".strip()
    if repair := {"reset": f"reset {gpu}", "reboot": "reboot", "support": "call vendor"}.get(fault.repair):
        return f"{what}: {repair}"
    return f"{what} on {gpu}" if index else what


def _action(facts: ResourceFacts) -> Remedy | None:
    return "cordon" if not facts.node.cordoned else "drain" if facts.holders else None


def _with_a_remark(facts: ResourceFacts, verdict: Verdict, faults: Sequence[HardwareFault]) -> Verdict:
    if doubt := next((each for each in faults if each.kind in ("blind", "old")), None):
        why = "cannot check the GPUs" if doubt.kind == "blind" else "reported a fault before the last boot"
        return _in_doubt(verdict, f"{doubt.source} {why}: {in_quotes(doubt.text)}.")
    fault = faults[0]
    if not fault.xid or fault.repair == "unknown":
        return verdict.with_note(f"{fault.source} notes: {in_quotes(fault.text)}.")
    told = _account(facts, fault, (), verdict)
    if verdict.code != codes.DEVICES_UNHEALTHY:
        return verdict.with_note(f"{told} {REPAIRS[fault.repair]}")
    advice = f"{REPAIRS[fault.repair]} Then restart the plugin, which alone can clear its mark."
    return replace(verdict.because(told), advice=advice, action="restart", brief=f"Xid {fault.xid}: {verdict.brief}")


def _in_doubt(verdict: Verdict, why: str) -> Verdict:
    if verdict.status == "healthy":
        verdict = replace(verdict, status="unknown", brief="health unknown", lacks_data=True)
    return verdict.with_note(why)


def _account(
    facts: ResourceFacts, fault: HardwareFault, devices: Sequence[PhysicalDevice], verdict: Verdict
) -> Account:
    device = name_of(next((each.reading for each in devices if is_same(each.reading, fault)), fault))
    what = f"Xid {fault.xid}" if fault.xid else "A fault"
    meaning = f": {fault.meaning[0].lower()}{fault.meaning[1:]}" if fault.meaning else ""
    text = f"{what}{f' on {device}' if device else ''}{meaning}." if fault.xid or device or meaning else ""
    # A line of the plugin's log, or a DRA taint, is quoted by the verdict already.
    is_quoted = fault.text.removesuffix(".") in str(verdict.account)
    return Account(text, None if is_quoted else Cause(f"Node {facts.node.name}", fault.text, f"{fault.source} says"))


def _others(faults: Sequence[HardwareFault]) -> str:
    names = dict.fromkeys(f"Xid {each.xid}" if each.xid else each.name for each in faults if each.kind == "fault")
    return f"Also reported: {listing(list(names)[1:])}." if len(names) > 1 else ""


def _holders(facts: ResourceFacts, devices: Sequence[PhysicalDevice]) -> str:
    pods = filter(None, (facts.state.get(Pod, key) for each in devices for key in each.holders))
    names = dict.fromkeys(pod.key if pod.job_key.kind == "Pod" else f"{pod.key} ({pod.job_key})" for pod in pods)
    return f"The device is held by {listing(names)}." if names else ""
