"""A live session on a real API server, and objects to put there."""

import itertools
from contextlib import asynccontextmanager

from console.config import Config, load_profiles
from console.kube.config.kubeconfig import Flags
from console.modes.live import Options, open_live
from console.sources.kinds import ALWAYS_WATCHED
from console.sources.live.streams import Extent

CONFIG_MAPS = next(kind for kind in ALWAYS_WATCHED if kind.source == "configmaps")


RBAC = "/apis/rbac.authorization.k8s.io/v1"


CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


LOCK = "control-plane.alpha.kubernetes.io/leader"


CONTAINERS = {"containers": [{"name": "main", "image": "none"}]}


NUMBERS = itertools.count()


@asynccontextmanager
async def watching(user=None, namespaces=()):
    options = Options(Config(), load_profiles(), Flags(as_user=user), Extent(namespaces=namespaces))
    async with open_live(options) as session:
        await session.synced()
        yield session


def states(session):
    return {source.name: source.state for source in session.state.sources.summary()}


def all_live(session):
    return set(states(session).values()) <= {"live", "not-collected"}


def stories(session, kind):
    return [moment.story for moment in session.timeline if isinstance(moment.story, kind)]


def create(api, kind, name, namespace="default", metadata=None, **rest):
    path = kind.path(namespace if kind.namespaced else "")
    return api.request("POST", path, {"metadata": {"name": name, **(metadata or {})}, **rest})


def grant(api, user, resources, verbs=("list", "watch"), namespace=""):
    name, rules = f"role-{next(NUMBERS)}", [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]
    api.request("POST", f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    }
    bindings = f"namespaces/{namespace}/rolebindings" if namespace else "clusterrolebindings"
    api.request("POST", f"{RBAC}/{bindings}", binding)
    return name


def define(api, kind, group):
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    api.request("POST", CRDS, {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec})
    return f"/apis/{group}/v1/namespaces/default/{names['plural']}"
