"""What the latest test of a resource adds to its verdict."""

from msgspec.structs import replace

from console.diagnosis.devices.facts.resource_facts import ResourceFacts
from console.diagnosis.devices.rules.admission import refusal_advice
from console.diagnosis.devices.verdict import Verdict
from console.diagnosis.health.origins import step_for
from console.diagnosis.health.quotes import sign_of
from console.model import codes
from console.model.device_tests import STEPS, DeviceTest
from console.model.findings import Cause, Evidence
from console.profiles import Profiles, signature_in
from console.text.phrases import listing

_BY_STEP = {
    "opens": "Check that the device's file exists on the node, and that the plugin and the runtime pass it to pods.",
    "kvm": "Check that virtualization is on in the firmware, and that no other hypervisor runs on the node.",
    "vfio": "Bind every device of the IOMMU group to vfio-pci.",
    "rdma": "Check the port's cable, its switch and the subnet manager.",
    "command": "Read the command's last lines, which are in the recording and the audit log.",
}
_HUNG = "The driver does not answer. Drain and reboot the node."
_OF_THE_DRIVER = "Read the node's kernel log, and check the driver there."


def after_a_failure(profiles: Profiles, test: DeviceTest) -> tuple[str, str]:
    """Returns what the error of a failed test means, where a profile knows the error, and the next step."""
    fault = test.fault
    assert fault
    if fault.result == "hung":
        return "", _HUNG
    signature = signature_in(profiles, fault.words)
    # Advice for a job's own mistake does not fit a test, which has devices of its own and makes no such mistake.
    known = signature if signature and signature.blame in ("node", "either") else sign_of(fault.words, profiles)
    if known and known.advice:
        return known.meaning, known.advice
    if fault.name == "allocated":
        return "", step_for(fault.words, refusal_advice(fault.words))
    return "", step_for(fault.words) if fault.name == "started" else _BY_STEP.get(fault.name, _OF_THE_DRIVER)


def with_test(facts: ResourceFacts, verdict: Verdict) -> Verdict:
    """A failed test is the fault of a row that has no other. A pass changes no verdict."""
    test = facts.state.tests_on(facts.node.name).get(facts.resource)
    if test is None or (fault := test.fault) is None:
        return verdict
    passed = listing([step.name for step in test.steps[:-1]], len(STEPS))
    after = f", after {passed} passed" if passed else ""
    text = f"{test.who} tested {test.extent}. The step {fault.name} {fault.result}{after}."
    evidence = [*verdict.evidence, Evidence("test", test.at, text)]
    if verdict.alarming:
        return replace(verdict, evidence=evidence).with_note(str(test))
    if verdict.status != "healthy":
        return verdict
    meaning, step = after_a_failure(facts.node_facts.profiles, test)
    is_open = not facts.node.cordoned
    return replace(
        verdict,
        status="critical",
        text="",
        cause=Cause(f"Node {facts.node.name}", fault.words, f"A test pod {fault.attempt}", meaning=meaning),
        code=codes.TEST_FAILED,
        identity=f"{facts.resource}/{fault.name}",
        title=f"{facts.resource} has failed a test",
        brief=f"test failed: {fault.name}",
        advice=f"{'Cordon the node, so that no more jobs are sent there. ' * is_open}{step} Then test again.",
        action="cordon" if is_open else "test",
        since=test.at,
        failed_devices=(fault.device,) if fault.device in test.device_ids else (),
        evidence=evidence,
    )
