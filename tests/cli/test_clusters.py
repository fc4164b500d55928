"""`check --contexts`, `-o prometheus` and the actions' JSON, on real API servers."""

import json
from contextlib import ExitStack

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.actions.scene import add_node
from tests.cluster import ControlPlane
from tests.command import devconsole
from tests.kube.kubeconfigs import LoginPlugin, cluster_of, config
from tests.terminal import Terminal
from tests.world import GPU


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A healthy cluster, a broken one, one whose API server is stopped, and a login that never ends."""
    folder, document = tmp_path_factory.mktemp("fleet"), {"clusters": [], "users": [], "contexts": []}
    with ExitStack() as stack:
        apis = {
            name: stack.enter_context(ControlPlane(folder / name, controllers=False))
            for name in ("well", "broken", "stopped")
        }
        for name, healthy in (("well", "8"), ("broken", "6")):
            status = {"capacity": {GPU: "8"}, "allocatable": {GPU: healthy}}
            apis[name].request("POST", "/api/v1/nodes", {"metadata": {"name": f"{name}-1"}, "status": status})
        add_node(apis["well"], "resting", {GPU: 4})
        apis["well"].kubectl("cordon", "resting")
        apis["stopped"].pause("apiserver")
        login = LoginPlugin(folder)
        login.runs_first("exec sleep 600")
        parts = [config(cluster_of(api), {"token": api.admin_token}, f"prod-{name}") for name, api in apis.items()]
        parts.append(config(cluster_of(apis["well"]), login.user(), "needs-login"))
        for key, entries in document.items():
            entries += [part[key][0] for part in parts]
        (folder / "kubeconfig").write_text(yaml.safe_dump(parts[0] | document))
        yield ["--kubeconfig", folder / "kubeconfig", "--request-timeout", "15"]


def check(fleet, *args):
    return devconsole("check", "--observe", "0", *fleet, *args)


def series(text):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(each.name.removeprefix("devconsole_"), *each.labels.values()): each.value for each in samples}


def test_clusters_come_worst_first_and_one_that_does_not_answer_holds_up_no_other(fleet):
    done = check(fleet, "--contexts", "prod-*,needs-login", "-o", "json")
    clusters = json.loads(done.stdout)["clusters"]
    assert [(each["context"], "error" in each) for each in clusters] == [
        ("prod-broken", False),
        ("needs-login", True),
        ("prod-stopped", True),
        ("prod-well", False),
    ]
    assert (done.returncode, clusters[0]["findings"][0]["nodes"]) == (1, ["broken-1"])
    assert [(each["node"], each["idleDevices"]) for each in clusters[-1]["cordons"]] == [("resting", 4)]
    assert {line.partition(":")[0] for line in done.stderr.splitlines()[:2]} == {"prod-well", "prod-broken"}


def test_a_cluster_that_was_not_seen_is_no_all_clear(fleet):
    assert check(fleet, "--contexts", "prod-well").returncode == 0
    done = check(fleet, "--contexts", "prod-well,prod-stopped", "--request-timeout", "3")
    assert (done.returncode, done.stdout.splitlines()[1].split()) == (2, ["?", "prod-stopped", "not", "checked"])
    done = check(fleet, "--contexts", "prod-well,stagign")
    assert (done.returncode, "stagign" in done.stderr, done.stdout) == (2, True, "")


def test_the_metrics_say_whether_the_check_could_see(fleet):
    seen = series(check(fleet, "--context", "prod-broken", "-o", "prometheus").stdout)
    assert seen["could_see", "prod-broken"] == seen["findings", "prod-broken", "warning"] == 1
    assert (seen["devices_expected", "prod-broken", GPU], seen["devices_allocatable", "prod-broken", GPU]) == (8, 6)
    done = check(fleet, "--context", "prod-stopped", "-o", "prometheus", "--request-timeout", "1")
    blind = series(done.stdout)
    assert (done.returncode, blind["could_see", "prod-stopped"]) == (2, 0)
    assert {name for name, *_ in blind} == {"could_see", "check_timestamp_seconds"}
    for flags in (["--contexts", "stagign"], ["--as", "nobody"]):
        blind = series(check(fleet, "-o", "prometheus", *flags).stdout)
        assert [(name, value) for (name, *_), value in blind.items() if "timestamp" not in name] == [("could_see", 0)]


def test_the_list_of_contexts_shows_their_verdicts_on_request(fleet):
    with Terminal(*fleet) as console:
        console.shows("well-1")
        console.press(":")
        console.shows("Command")
        console.press("context\r")
        console.shows("prod-well (current)")
        console.press("\x12")
        console.shows("prod-broken", "1 warning")
        console.shows("prod-well", "no finding at warning or above, 1 cordoned")


def test_an_action_gives_its_plan_and_its_outcomes_as_json(fleet):
    def act(*args):
        done = devconsole("cordon", "broken-1", "--context", "prod-broken", "-o", "json", *fleet, *args)
        return done.returncode, json.loads(done.stdout)

    code, planned = act("--dry-run")
    assert (code, planned["plan"]["tasks"][0]["node"], planned["outcome"], planned["outcomes"]) == (
        0,
        "broken-1",
        None,
        [],
    )
    code, done = act("--yes")
    assert (code, [(each["node"], each["outcome"]) for each in done["outcomes"]]) == (0, [("broken-1", "verified")])
