"""Who holds a lock, and who should. The API does not say: identities only follow conventions."""

import re
from itertools import product
from typing import NamedTuple

from console.model.locks import LockObject
from console.model.workloads import Deployment, Pod
from console.state.cluster import State

CONTROL_PLANE = ("kube-controller-manager", "kube-scheduler")
_END_OF_POD_NAME = re.compile(r"-(?:[bcdfghjklmnpqrstvwxz2-9]{5}|\d{1,3})(?=[-.:/@])")
_UUID_SUFFIX = re.compile(r"[_-][0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*$")


class Candidates(NamedTuple):
    holder: Pod | None = None
    pods: tuple[Pod, ...] = ()
    deployment: Deployment | None = None
    control_plane: bool = False

    @property
    def expected(self) -> bool:
        """Whether somebody ought to be renewing the lock."""
        if self.deployment:
            return self.deployment.desired > 0 and not self.deployment.deleted
        return self.control_plane or any(not pod.deleted for pod in self.pods)

    @property
    def workload(self) -> str:
        if self.deployment:
            return self.deployment.key
        return f"{self.pods[0].namespace}/{self.pods[0].workload}" if self.pods else ""


def host_of(identity: str) -> str:
    """Returns the pod's or the machine's name from a holder's identity of the form 'NAME_UUID'."""
    return _UUID_SUFFIX.sub("", identity).partition("_")[0]


def is_control_plane(lock: LockObject) -> bool:
    return lock.name in CONTROL_PLANE and lock.namespace.startswith(("kube-", "openshift-"))


def candidates_for(state: State, lock: LockObject, identity: str, namespaces: list[str]) -> Candidates:
    host = host_of(identity)
    if is_control_plane(lock):
        static = state.get(Pod, f"{lock.namespace}/{lock.name}-{host}")
        return Candidates(static, (static,) if static else (), control_plane=True)

    # The lock need not be in the pod's namespace, and some programs add words of their own to the pod's name.
    names = [host, *(host[: found.end()] for found in _END_OF_POD_NAME.finditer(host))] if host else []
    # A pod's name is its workload's with one or two parts added.
    stems = [stem for name in names for parts in (2, 1) if (stem := name.rsplit("-", parts)[0]) != name]
    for namespace, name in product((lock.namespace, *namespaces), names):
        if holder := state.get(Pod, f"{namespace}/{name}"):
            return _workload(state, namespace, holder.workload, holder)
    for namespace, stem in product((lock.namespace, *namespaces), stems):
        if (namespace, stem) in state.pods_of or state.get(Deployment, f"{namespace}/{stem}"):
            return _workload(state, namespace, stem, None)
    by_name = _workload(state, lock.namespace, lock.name, None)
    return by_name if by_name.pods or by_name.deployment else _on_host_network(state, lock, host)


def _workload(state: State, namespace: str, name: str, holder: Pod | None) -> Candidates:
    pods = tuple(pod for pod in state.pods_of[namespace, name] if not pod.finished)
    return Candidates(holder, pods, state.get(Deployment, f"{namespace}/{name}"))


def _on_host_network(state: State, lock: LockObject, host: str) -> Candidates:
    """Finds a holder that runs on the host's network, and so has its machine's name, if only one Deployment fits."""
    assert lock.lock
    # A holder that is named like a pod, and has no pod, is simply gone.
    if not (host and lock.lock.acquired) or re.search(r"-[bcdfghjklmnpqrstvwxz2-9]{5}$", host):
        return Candidates()
    fitting = [
        _workload(state, lock.namespace, deployment.name, None)
        for deployment in state.all(Deployment).values()
        if deployment.namespace == lock.namespace
    ]
    fitting = [found for found in fitting if found.pods and all(pod.host_network for pod in found.pods)]
    if len(fitting) != 1 or (lock.namespace == "kube-system" and lock.name not in fitting[0].workload):
        return Candidates()
    pods = fitting[0].pods
    there = [pod for pod in pods if len(pods) == 1 or pod.node.partition(".")[0] == host.partition(".")[0]]
    return fitting[0]._replace(holder=there[0] if there else None)
