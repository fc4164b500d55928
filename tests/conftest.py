"""Clusters for the tests, and the isolation that keeps every test away from the user's own."""

import inspect
import math
import os
from collections.abc import Generator, Iterator

import hypothesis
import pytest

from tests.cluster import ControlPlane, NodeCluster

hypothesis.settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> None:
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KUBECONFIG", str(home / ".kube/config"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / ".local/share"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ".local/state"))
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBERNETES_SERVICE_") or name.endswith("KUBERC"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def steady_demo(monkeypatch: pytest.MonkeyPatch) -> None:
    """No fault comes by the clock, or what a test sees would depend on how fast the machine is."""
    monkeypatch.setattr("console.sources.demo.scenarios.SECOND_FAULT", math.inf)
    monkeypatch.setattr("console.sources.demo.scenarios.RELAPSE", math.inf)


@pytest.fixture
def plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """An API server with its controllers and scheduler."""
    with ControlPlane(tmp_path_factory.mktemp("plane")) as cluster:
        yield cluster


@pytest.fixture
def api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """An API server alone: objects stay exactly as the test writes them."""
    with ControlPlane(tmp_path_factory.mktemp("api"), controllers=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """One `api` for a whole module, for tests that keep out of each other's way."""
    with ControlPlane(tmp_path_factory.mktemp("shared-api"), controllers=False) as cluster:
        yield cluster


@pytest.fixture
def node_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NodeCluster]:
    """A control plane with one real node."""
    if reason := NodeCluster.why_unavailable():
        pytest.skip(reason)
    with NodeCluster(tmp_path_factory.mktemp("node")) as cluster:
        yield cluster


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        if _starts_a_cluster(item):
            item.add_marker(pytest.mark.cluster)
        # Tests that share a cluster stay on one worker, and in their order.
        if any(definitions[-1].scope == "module" for definitions in item._fixtureinfo.name2fixturedefs.values()):
            item.add_marker(pytest.mark.xdist_group(str(item.path.relative_to(item.config.rootpath))))
    items.sort(key=_longest_first)


def _starts_a_cluster(item: pytest.Function) -> bool:
    """The test, or one of its fixtures, names a cluster's class."""
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    names = {name for function in (item.function, *fixtures) for name in inspect.unwrap(function).__code__.co_names}
    return bool(names & {"ControlPlane", "NodeCluster"})


def _longest_first(item: pytest.Function) -> tuple[int, bool]:
    """So that no worker is left with a long test at the end."""
    allowed = item.get_closest_marker("timeout")
    on_a_node = "node_cluster" in item.fixturenames or hasattr(item.module, "NodeCluster")
    return -allowed.args[0] if allowed and "node_cluster" in item.fixturenames else 0, not on_a_node


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _refuse_skip_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    _refuse_skip_in_ci(report)
    if report.failed:
        for name, value in getattr(item, "funcargs", {}).items():
            if isinstance(value, ControlPlane):
                report.sections.append((f"logs of {name}", value.log_tails()))
    return report


def _refuse_skip_in_ci(report: pytest.TestReport | pytest.CollectReport) -> None:
    """pytest also reports an expected failure as skipped, but only a true skip comes with a (file, line, reason)."""
    if os.environ.get("CI") == "true" and report.skipped and isinstance(report.longrepr, tuple):
        report.outcome = "failed"
        report.longrepr = f"Every test must run in CI. {report.longrepr[2]}"
