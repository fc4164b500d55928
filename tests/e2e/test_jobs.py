"""Jobs that are held and jobs that crash, on the real controllers and a real kubelet."""

import json

from console.recording.zstd import zstd
from tests.cluster import BUSYBOX, until
from tests.command import devconsole
from tests.e2e.checking import GPU, Check
from tests.terminal import Terminal

ADMISSION = "admissionregistration.k8s.io/v1"


def job(name, script="sleep 9999", amount=1, **spec):
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", script],
        "resources": {"limits": {GPU: amount}},
    }
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    body = {"backoffLimit": 0, "template": template, **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "namespace": "default"}, "spec": body}


def why(cluster, name):
    done = devconsole("why", name, "-o", "json", cluster=cluster)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_quota_a_policy_and_a_suspension_are_each_named(node_cluster):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    check = {"expression": "!object.metadata.name.startsWith('banned')", "message": "no such team"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": "teams", "validationActions": ["Deny"]}
    node_cluster.apply(
        {"apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "teams"}, "spec": policy},
        {
            "apiVersion": ADMISSION,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": "teams"},
            "spec": binding,
        },
    )
    node_cluster.kubectl("create", "quota", "gpus", f"--hard=requests.{GPU}=2")
    node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)
    until(lambda: node_cluster.get("quota", "gpus")["status"].get("used"), what="the quota to count")
    until(
        lambda: not node_cluster.kubectl("run", "banned", "--image=none", "--dry-run=server", check=False),
        what="the policy",
    )
    node_cluster.apply(job("greedy", amount=4), job("banned"), job("paused", suspend=True))
    until(
        lambda: len(node_cluster.kubectl("get", "events", "--field-selector=reason=FailedCreate", "-oname").split()) > 1
    )

    expected = {
        "greedy": ("quota", "exceeded quota: gpus"),
        "banned": ("policy", "'teams'"),
        "paused": ("suspended", "spec.suspend"),
    }
    for name, (reason, quote) in expected.items():
        answer = why(node_cluster, name)
        assert (answer["reason"], quote in answer["text"]) == (reason, True)
    check = Check(node_cluster)
    assert (check.exit_code, {each["name"] for each in check.json["jobs"]}) == (0, set(expected))
    with Terminal("--no-record", cluster=node_cluster, size=(160, 40)) as terminal:
        terminal.shows("real-1")
        terminal.press("6")
        for name, (reason, _) in expected.items():
            terminal.shows(name, reason)
        terminal.shows("ValidatingAdmissionPolicy 'teams'")


def test_two_jobs_with_a_cuda_error_blame_the_node_and_only_the_signature_is_kept(node_cluster, tmp_path):
    node_cluster.add_plugin("nvidia-device-plugin", GPU, "nvidia-gpu.sock", 8)

    def run_and_fail(name, error):
        node_cluster.apply(job(name, f"echo patient zanzibar; echo 'RuntimeError: {error} in xylophone'; exit 1"))
        node_cluster.kubectl("wait", "--for=condition=Failed", f"job/{name}", "--timeout=90s")

    run_and_fail("buggy", "shapes do not match")
    check = Check(node_cluster)
    assert (check.exit_code, [each["code"] for each in check.findings]) == (0, ["jobs-crashing"])
    assert "shapes do not match" in why(node_cluster, "buggy")["clues"][0]["text"]

    for name in ("first", "second"):
        run_and_fail(name, "CUDA error: unspecified launch failure")
    check = Check(node_cluster, "--record", str(tmp_path / "check.jsonl.zst"))
    assert [(each["code"], each["nodes"], each["action"]) for each in check.alarms] == [
        ("jobs-crashing", ["real-1"], "test")
    ]
    assert (check.exit_code, check.json["devices"][0]["status"]) == (1, "warning")

    cleaned = devconsole(
        "clean", "real-1", "--yes", "--record", str(tmp_path / "clean.jsonl.zst"), cluster=node_cluster
    )
    assert cleaned.returncode == 0, cleaned.stderr
    for name in ("check", "clean"):
        stored = zstd.decompress((tmp_path / f"{name}.jsonl.zst").read_bytes()).decode()
        assert "unspecified launch failure" in stored
        assert [word for word in ("zanzibar", "xylophone", "shapes", "RuntimeError") if word in stored] == []
    assert "Signatures in the logs of failed pods" in stored
