"""What a dump holds besides objects: pod logs and kubelets' metrics."""

import re
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from console.model.inspections import ContainerLog, KubeletReport, LogExcerpt, PodWarning
from console.model.workloads import Pod
from console.profiles import Profiles
from console.sources.dump.layouts import log_at
from console.sources.kubelet_metrics import kubelet_report
from console.sources.logs import TAIL, pod_excerpt, telling_container, telling_containers

# The end mark may follow a line that has no end of its own, and is missing where the file was cut.
_SECTION = re.compile(
    r"^==== START logs for container (?P<container>\S+) of pod (?P<pod>\S+) ====\n(?P<log>.*?)"
    r"(?:==== END logs for container (?P=container) of pod (?P=pod) ====|\Z)",
    re.MULTILINE | re.DOTALL,
)
_BY_HAND = re.compile(r"(.+?)([._-]previous)?\.log")
_PREFIXED = re.compile(r"^\[pod/([^/\s]+)/([^/\s]+)\] ?(.*)", re.MULTILINE)
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) ", re.MULTILINE)
_FAILED_REQUEST = ("Request log error:", "Create log request error:", "unable to retrieve container logs for")
_KUBELET_SERIES = re.compile(r"^kubelet_\w+[{ ]", re.MULTILINE)


class Logs:
    """The pod logs of a dump. The end of each log is kept compressed, until the diagnosis says which logs matter."""

    def __init__(self) -> None:
        self._tails: dict[tuple[str, str, bool], bytes] = {}
        """The compressed end of each log, by pod, container and whether the run is the previous one."""
        self._file_names: dict[str, str] = {}
        """By pod, the name of its log files, where that name is not simply the pod's."""

    def __bool__(self) -> bool:
        return bool(self._tails)

    def take(self, name: PurePosixPath, text: str) -> str:
        """Stores the logs that a file holds, and returns the rest of the file's text."""
        if owner := log_at(name):
            self._keep(*owner, text)
            return ""
        by_hand = _BY_HAND.fullmatch(name.name)
        previous = bool(by_hand and by_hand[2])
        if "[pod/" in text and _PREFIXED.search(text):
            self._take_prefixed(text, previous)
            text = _PREFIXED.sub("", text)
        elif by_hand:
            self._keep(by_hand[1], "", previous, text)
            # No pod has "_" in its name, so scripts set their own words off with it: gpu_operand_pod_POD.log.
            self._file_names.setdefault(by_hand[1].rpartition("_")[2], by_hand[1])

        def cut_out(section: re.Match[str]) -> str:
            self._keep(section["pod"], section["container"], False, section["log"])
            return "\n" * section[0].count("\n")

        return _SECTION.sub(cut_out, text) if "==== START logs" in text else text

    def name_after(self, file: PurePosixPath, pod: str) -> None:
        """Ties logs to a pod by a shared file name, as gpu_operator_pod.log goes with gpu_operator_pod.yaml."""
        if (file.stem, "", False) in self._tails or (file.stem, "", True) in self._tails:
            self._file_names.setdefault(pod, file.stem)

    def _take_prefixed(self, text: str, previous: bool) -> None:
        """Stores logs whose lines start with the pod and the container, as `kubectl logs --prefix` writes them."""
        tails = defaultdict[tuple[str, str], deque[str]](lambda: deque(maxlen=TAIL))
        for line in _PREFIXED.finditer(text):
            tails[line[1], line[2]].append(line[3])
        for (pod, container), lines in tails.items():
            self._keep(pod, container, previous, "\n".join(lines))

    def _keep(self, pod: str, container: str, previous: bool, log: str) -> None:
        lines = log.rstrip("\n").rsplit("\n", TAIL)[-TAIL:]
        tail = "\n".join(takewhile(lambda line: not line.startswith(_FAILED_REQUEST), lines))
        if tail.strip():
            self._tails[pod, container, previous] = zlib.compress(tail.encode(), 1)

    def excerpt(
        self, profiles: Profiles, pod: Pod, at: float, warnings: Sequence[PodWarning] = ()
    ) -> LogExcerpt | None:
        logs = [
            ContainerLog(container, self.lines(pod, container, False), self.lines(pod, container, True))
            for container in telling_containers(pod)
        ]
        has_any = warnings or any(log.current or log.previous for log in logs)
        return pod_excerpt(profiles, pod, at, logs, warnings) if has_any else None

    def lines(self, pod: Pod, container: str, previous: bool) -> tuple[str, ...]:
        # A file that was saved by hand does not say whose it is.
        may_be_its = container == telling_container(pod) or (
            (users := pod.host or pod.job) and container in users.containers
        )
        owners = [(pod.key, container), (pod.name, container)]
        owners += [(pod.name, ""), (self._file_names.get(pod.name, ""), "")] if may_be_its else []
        tail = next(filter(None, (self._tails.get((*owner, previous)) for owner in owners)), None)
        return tuple(_TIMESTAMP.sub("", zlib.decompress(tail).decode()).splitlines()) if tail else ()


def is_kubelet_metrics(text: str) -> bool:
    """Whether the text is a kubelet's metrics page, and not the page of some other Go program."""
    return "process_start_time_seconds" in text and _KUBELET_SERIES.search(text) is not None


def kubelet_reports(
    pages: dict[PurePosixPath, str], nodes: Collection[str], at: float, complain: Callable[[str], None]
) -> Iterator[KubeletReport]:
    return (kubelet_report(node, at, page) for node, page in pages_by_node(pages, nodes, complain))


def pages_by_node(
    pages: dict[PurePosixPath, str], nodes: Collection[str], complain: Callable[[str], None]
) -> Iterator[tuple[str, str]]:
    """Yields each metrics page with its node. The page's path must name the node, unless the dump has only one node."""
    by_node = defaultdict[str, list[PurePosixPath]](list)
    for name in pages:
        named = [node for node in nodes if node in str(name) and _names(name, node)] if len(nodes) > 1 else list(nodes)
        # "gpu-1-big" also has "gpu-1" in it.
        if named and all(node in max(named, key=len) for node in named):
            by_node[max(named, key=len)].append(name)
        else:
            complain(f"{name} was not used: put the name of its node in its path.")
    for node, (name, *others) in by_node.items():
        if others:
            complain(f"{name} was not used: {others[0]} would be about {node} too.")
        else:
            yield node, pages[name]


def _names(path: PurePosixPath, node: str) -> bool:
    return re.search(rf"(?<![a-z0-9]){re.escape(node)}(?![a-z0-9])", str(path)) is not None
