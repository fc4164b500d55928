import json

import yaml

from tests.command import devconsole
from tests.terminal import Terminal


def test_switching_context_starts_afresh_with_a_new_recording(api, tmp_path):
    status = {"capacity": {"example.com/widget": "4"}}
    api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "only-admins-see-me"}, "status": status})
    document = yaml.safe_load(api.kubeconfig.read_text())
    document["contexts"].append({"name": "broken", "context": {"cluster": "nowhere"}})
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(document))

    with Terminal("--kubeconfig", tmp_path / "kubeconfig", "--node", "only-admins-see-me") as console:
        console.shows("example.com/widget", "capacity 4")
        for context, sign in (("broken", "nowhere"), ("viewer", "Nodes are forbidden")):
            console.press(":")
            console.shows("Command")
            console.press(f"ctx {context}\r")
            console.shows(sign)
        assert "only-admins-see-me" not in console.text
        console.press("q")
        assert console.exit_code() == 0
    sessions = json.loads(devconsole("sessions", "-o", "json").stdout)["sessions"]
    assert [each["context"] for each in sessions] == ["test", "test", "viewer"]

    words = {"_DEVCONSOLE_COMPLETE": "bash_complete", "COMP_WORDS": "devconsole check --context v", "COMP_CWORD": "3"}
    assert devconsole(cluster=api, env=words).stdout == "plain,viewer\n"


def test_a_context_can_be_picked_from_a_list(api):
    with Terminal(cluster=api) as console:
        console.shows("The cluster has no nodes")
        console.press(":")
        console.shows("Command")
        console.press("context\r")
        console.shows("test (current)")
        console.press("view\r")
        console.shows("devconsole viewer")
