"""The printed roles let nobody run code in the cluster, unless that is asked for in a named namespace."""

import yaml

from console.config import ProbeSettings
from console.probe.manifest import manifest
from tests.actions.scene import GPU, ON_CALL, PODS, Writes, add_node, add_plugin_pod
from tests.cluster import ControlPlane
from tests.command import devconsole


def test_exec_and_pod_creation_are_granted_only_where_they_are_asked_for(api: ControlPlane) -> None:
    def allowed(*what: str) -> set[str]:
        asking = ("auth", "can-i", "create", "pods", *what, ON_CALL)
        names = ("default", "kube-system", "kube-public")
        return {name for name in names if api.kubectl(*asking, "-n", name, check=False).startswith("yes")}

    def grant(*flags: str) -> None:
        printed = devconsole("rbac", *flags).stdout
        api.kubectl("apply", "--filename=-", input=printed)
        for role in yaml.safe_load_all(printed):
            kind, name = role["kind"].lower(), role["metadata"]["name"]
            place = f"--namespace={role['metadata'].get('namespace', 'default')}"
            api.kubectl("create", f"{kind}binding", name, f"--{kind}={name}", "--user=on-call", place, check=False)

    grant("--write")
    assert (allowed("--subresource=exec"), allowed()) == (set(), set())

    add_node(api, "gpu", {GPU: 8})
    add_plugin_pod(api, "plugin", "gpu")
    running = {"name": "main", "state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}}}
    api.request("PATCH", f"{PODS}/plugin/status", {"status": {"containerStatuses": [running]}})
    writes = Writes(api)
    done = devconsole("rescan", "gpu", "--yes", ON_CALL, cluster=api)
    assert (done.returncode, writes.targets()) == (1, [])
    assert f"devconsole --context=test {ON_CALL} restart gpu --resource {GPU}" in done.stderr
    assert "devconsole rbac --exec default" in done.stderr

    grant("--write", "--exec", "default", "--exec", "kube-system", "--probe", "kube-public")
    assert (allowed("--subresource=exec"), allowed()) == ({"default", "kube-system"}, {"kube-public"})
    assert devconsole("rescan", "gpu", "--dry-run", ON_CALL, cluster=api).returncode == 0


def test_a_role_needs_the_name_of_one_namespace() -> None:
    for name in ("", "*", "Two Words"):
        done = devconsole("rbac", "--exec", name)
        assert (done.returncode, done.stdout, "not the name of a namespace" in done.stderr) == (2, "", True)


def test_the_probe_has_a_seccomp_profile_and_an_image_with_a_full_version() -> None:
    spec = manifest("probe", "gpu", ProbeSettings())["spec"]
    assert spec["securityContext"] == {"seccompProfile": {"type": "RuntimeDefault"}}
    assert spec["containers"][0]["image"].partition(":")[2].partition("-")[0].count(".") == 2
