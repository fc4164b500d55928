import pytest

from console.errors import ConsoleError
from console.model.selectors import matches, parse_selector
from console.sources.demo import objects
from console.sources.kubelet_metrics import kubelet_report
from tests.world import GPU, NOW, record_of


@pytest.mark.parametrize(
    ("spelling", "devices"), [("110", 110), ("1k", 1000), ("1e3", 1000), ("2Ki", 2048), ("8000m", 8), (4, 4)]
)
def test_counts_are_quantities(spelling, devices):
    node = objects.node("node-1", NOW, {}, {})
    node["status"]["capacity"] = {GPU: spelling, "cpu": "7500m", "hugepages-1Gi": "0", "kubernetes.io/own": "1"}
    assert record_of(node).capacity == {GPU: devices}


@pytest.mark.parametrize(
    ("init", "containers", "effective"),
    [([], [1, 2], 3), ([4], [1, 2], 4), ([2], [1, 2], 3), (["sidecar", 3], [1], 4), (["sidecar"], [2], 3)],
)
def test_a_pod_uses_its_effective_request(init, containers, effective):
    def container(amount):
        sidecar = amount == "sidecar"
        return {"resources": {"limits": {GPU: "1" if sidecar else str(amount)}}, "restartPolicy": "Always" * sidecar}

    spec = {"initContainers": list(map(container, init)), "containers": list(map(container, containers))}
    assert record_of(objects.pod("default/pod", "node-1", NOW, spec)).requests == {GPU: effective}


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ("a=1", True),
        ("a==2", False),
        ("b!=1", True),
        ("a, !b", True),
        ("a in (2, 1),c=", True),
        ("a notin (1)", False),
        ("a>0", True),
    ],
)
def test_selectors_mean_what_they_do_to_kubectl(selector, selected):
    assert matches(parse_selector(selector), {"a": "1", "c": ""}) == selected


@pytest.mark.parametrize("selector", ["a b", "=1", "a in 1", "a=1,,b"])
def test_what_is_no_selector_is_refused(selector):
    with pytest.raises(ConsoleError, match="not a label selector"):
        parse_selector(selector)


def test_a_page_that_is_not_the_kubelets_does_not_count_as_no_registrations():
    assert kubelet_report("node-1", NOW, "<html>Sign in</html>").error
