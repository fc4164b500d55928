"""Which actions the user may take somewhere in the cluster, so that the console offers no key that would be refused."""

from console.actions.access import denied
from console.actions.table import ACTIONS
from console.config import Config
from console.kube.api import Reader
from console.model.verbs import Verb
from console.planning.plan import Permission
from console.state.cluster import State

MOST_NAMESPACES = 12


async def permitted_verbs(reader: Reader, state: State, config: Config) -> frozenset[Verb]:
    """Asks about each action's main permission: for the cluster, and else for the namespaces that it could concern."""
    plugins = sorted({each.namespace for each in state.host_daemonsets.unordered(None)})
    jobs = sorted({job.namespace for job in state.jobs.pods.groups()})
    places = {
        "probe": [config.probe.namespace],
        "test": [config.test.namespace or "default", *state.sources.namespaces("pods")[:1]],
    }
    answers: dict[Permission, bool] = {}

    async def may(permission: Permission) -> bool:
        if permission not in answers:
            answers[permission] = not await denied(reader, [permission])
        return answers[permission]

    verbs: set[Verb] = set()
    for verb, action in ACTIONS.items():
        wanted, resource = action.permissions[0]
        namespaces = [] if resource == "nodes" else places.get(verb, plugins if action.aims_at == "plugin" else jobs)
        for namespace in ("", *namespaces[:MOST_NAMESPACES]):
            if await may(Permission(wanted, resource, namespace)):
                verbs.add(verb)
                break
    return frozenset(verbs)
