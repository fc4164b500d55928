"""What else must be watched to diagnose operators. Watching every kind would be too heavy for the cluster."""

from console.diagnosis.devices.facts.plugins import plugin_of
from console.diagnosis.now import Now
from console.diagnosis.operators.webhooks import configurations, gates
from console.model.operators import APIService, CustomResourceDefinition, Namespace
from console.profiles import Profiles, watched_kinds
from console.state.cluster import State

ORDINARY_DELETION = 5


def backend_namespaces(state: State) -> set[str]:
    services = [webhook.service for configuration in configurations(state) for webhook in configuration.webhooks]
    services += [api.service for api in state.all(APIService).values()]
    return {service.partition("/")[0] for service in services if service}


def suspect_resources(state: State, at: float) -> list[tuple[str, str]]:
    """Returns the resources that may have stuck deletions, likeliest first, each with a namespace or "" for all."""
    definitions = state.all(CustomResourceDefinition)
    names = [name for name, definition in definitions.items() if definition.deleted]
    # An operator's own resource is in the same group as the CRDs and webhooks that it is removing.
    groups = {name.partition(".")[2] for name in names}
    groups.update(
        group for gate in gates(state, Now(at)) if gate.shut for rule in gate.webhook.rules for group in rule.groups
    )
    suspects = [(name, "") for name in (*names, *state.deleting.groups()) if name in definitions]
    for namespace in state.all(Namespace).values():
        if 0 < namespace.deleted < at - ORDINARY_DELETION:
            suspects += [(name, "" if name in definitions else namespace.name) for name in namespace.remaining]
    suspects += [(name, "") for name in sorted(definitions) if name.partition(".")[2] in groups]
    return list(dict.fromkeys(suspects))


def plugin_owners(state: State, profiles: Profiles) -> list[tuple[str, str]]:
    """Returns the API group and the kind of each object that owns a plugin's DaemonSet, unless a profile names it."""
    plugins = (each for each in state.host_daemonsets[None] if each.owner_group and plugin_of(profiles, each))
    known = {(name.partition(".")[2], each.kind) for name, each in watched_kinds(profiles).items()}
    return sorted({(each.owner_group, each.owner.partition(" ")[0]) for each in plugins} - known)
