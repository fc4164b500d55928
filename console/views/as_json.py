"""This module turns rows and findings into JSON. The format is public: add fields, and never change or remove any."""

from typing import Any

from console.model.device_tests import DeviceTest
from console.model.findings import Device, Election, Finding, Link, Step, Workload
from console.model.hardware import HardwareFault, PhysicalDevice, Reading
from console.model.observations import FindingChange
from console.text.address import NO_CLUSTER, Address, addressed
from console.text.phrases import timestamp
from console.views.path import Paths

Json = dict[str, Any]


SCHEMA = 1


def when(at: float | None) -> str | None:
    return timestamp(at) if at else None


def physical_json(device: PhysicalDevice) -> Json:
    reading = device.reading
    return {
        **_ids(reading),
        "health": device.health,
        "holders": device.holders,
        "lastXid": device.xid,
        "memoryErrors": reading.memory_errors,
        "temperature": reading.temperature,
    }


def _fault_json(fault: HardwareFault) -> Json:
    facts = {"source": fault.source, "at": when(fault.at), "text": fault.text, "kind": fault.kind}
    return {**facts, **_ids(fault), "xid": fault.xid or None, "repair": fault.repair}


def _ids(device: Reading | HardwareFault) -> Json:
    return {"index": device.index or None, "uuid": device.uuid or None, "pci": device.pci or None}


def device_json(row: Device, paths: Paths) -> Json:
    work = row.maintenance
    return {
        "node": row.node,
        "resource": row.resource,
        "capacity": row.capacity,
        "allocatable": row.allocatable,
        "expected": paths.expected(row),
        "path": [{"name": link.name, "state": link.state} for link in paths.of(row)],
        "inUse": row.in_use,
        "plugin": row.plugin or None,
        "registration": row.registration,
        "socket": row.socket,
        "socketBasis": None if row.socket == "unknown" else "observed" if row.socket_observed else "inferred",
        "status": row.status,
        "verdict": row.verdict,
        "brief": row.brief or row.status,
        "was": row.was,
        "since": when(row.since),
        "physicalDevices": [physical_json(each) for each in row.physical],
        "maintenance": work and {"actor": work.actor, "state": work.state, "since": when(work.since)},
    }


def election_json(row: Election) -> Json:
    return {
        "kind": row.kind,
        "namespace": row.namespace,
        "name": row.name,
        "holder": row.holder,
        "state": row.state,
        "pod": row.pod or None,
        "durationSeconds": row.duration,
        "renewed": when(row.renewed),
        "recentChanges": len(row.changes),
        "stableSince": when(row.stable_since),
    }


def workload_json(job: Workload) -> Json:
    return {"kind": job.kind, "namespace": job.namespace, "name": job.name, "pods": job.pods, "devices": job.devices}


def _step_json(step: Step, address: Address) -> Json:
    commands, undo = ([addressed(command, address) for command in each] for each in (step.commands, step.undo))
    return {"text": step.text, "commands": commands, "undo": undo, "done": step.done}


def finding_json(finding: Finding, now: float, address: Address = NO_CLUSTER) -> Json:
    def link_json(link: Link) -> Json:
        return {"text": link.text, "waitsFor": [link_json(each) for each in link.waits_for]}

    return {
        "id": finding.id,
        "code": finding.code,
        "severity": finding.severity,
        "summary": finding.summary,
        "detail": finding.detail,
        "cause": finding.cause and {"object": finding.cause.object, "text": finding.cause.text},
        "since": when(finding.since),
        "nodes": finding.nodes,
        "resources": finding.resources,
        "objects": finding.objects,
        "starvedPods": finding.starved,
        "workloads": [workload_json(each) for each in finding.workloads],
        "evidence": [
            {"source": each.source, "at": timestamp(each.at or now), "text": str(each)} for each in finding.evidence
        ],
        "hardware": [_fault_json(each) for each in finding.hardware],
        "physicalDevices": [physical_json(each) for each in finding.physical],
        "changes": [
            {"at": when(each.at), "text": each.text, "undo": addressed(each.undo, address) if each.undo else None}
            for each in finding.changes
        ],
        "action": finding.action,
        "advice": finding.advice,
        "chain": [link_json(link) for link in finding.chain],
        "steps": [_step_json(step, address) for step in finding.steps],
    }


def change_json(context: str, at: float, change: FindingChange, address: Address) -> Json:
    finding = finding_json(change.finding, at, address)
    return {**notice_json(context, at, change.change, change.what), "finding": finding}


def notice_json(context: str, at: float, change: str, what: str) -> Json:
    """Returns a JSON line of `record`'s feed with a null finding, such as a notice that the cluster cannot be seen."""
    return {
        "schema": SCHEMA,
        "context": context,
        "at": timestamp(at),
        "change": change,
        "what": what or None,
        "finding": None,
    }


def device_test_json(test: DeviceTest) -> Json:
    return {
        "resource": test.resource,
        "at": when(test.at),
        "by": test.who,
        "result": "passed" if test.passed else "failed" if test.fault else "not-tested",
        "text": str(test),
        "tested": test.asked if test.passed or test.fault else 0,
        "total": test.total,
        "devices": list(test.device_ids),
        "steps": [
            {"name": step.name, "result": step.result, "device": step.device or None, "text": step.words or None}
            for step in test.steps
        ],
    }
