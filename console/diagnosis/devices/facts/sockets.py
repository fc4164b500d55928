"""Which of a node's sockets belongs to which resource. Nothing on the node says, so this goes by name."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from console.diagnosis.devices.facts.plugins import likeness
from console.model.findings import SocketState
from console.model.inspections import Socket
from console.profiles import Profile, like


class Sighting(NamedTuple):
    state: SocketState
    socket: Socket | None = None


def _spellings(resource: str, profile: Profile) -> list[str]:
    domain, _, name = resource.rpartition("/")
    parts = {"{domain}": domain, "{name}": name, "{base64}": b64encode(resource.encode()).decode()}
    spellings = list(profile.sockets)
    for placeholder, part in parts.items():
        spellings = [spelling.replace(placeholder, part) for spelling in spellings]
    return [*spellings, f"{resource}-reg.sock"]


def has_socket(resource: str, profile: Profile, names: Iterable[str]) -> bool:
    return any(like(name, _spellings(resource, profile)[:-1]) for name in names)


def _foreign(socket: Socket) -> bool:
    """Whether the socket belongs to the kubelet itself, or to a CSI or DRA driver."""
    return socket.name == "kubelet.sock" or socket.name.endswith("-reg.sock") or "csi" in socket.name


def match_sockets(
    sockets: Iterable[Socket], profiles: Mapping[str, Profile], advertised: Iterable[str]
) -> dict[str, Sighting]:
    """Finds the socket of each resource. A socket is "missing" only if no unclaimed socket could be the one."""
    found: dict[str, Socket] = {}
    unclaimed: list[Socket] = []
    # Live ones last, so that they win over the leftovers of a plugin that puts the time in the name.
    for socket in sorted(sockets, key=lambda socket: socket.state == "present"):
        owners = _owners(socket, profiles)
        if len(owners) == 1:
            found[owners[0]] = socket
        elif not _foreign(socket):
            unclaimed.append(socket)

    # A resource with allocatable devices must have one of the live sockets.
    for resource in advertised:
        live = next((socket for socket in unclaimed if socket.state == "present"), None)
        if resource not in found and live:
            unclaimed.remove(live)
            found[resource] = live
    without = [resource for resource in profiles if resource not in found]
    if len(without) == 1 and len(unclaimed) == 1:
        found[without.pop()] = unclaimed.pop()
    sightings = {resource: Sighting(socket.state, socket) for resource, socket in found.items()}
    return sightings | dict.fromkeys(without, Sighting("unknown" if unclaimed else "missing"))


def _owners(socket: Socket, profiles: Mapping[str, Profile]) -> list[str]:
    """Returns the resources whose profiles name the socket, or the resources whose names are most like the socket's."""
    named = [name for name, profile in profiles.items() if like(socket.name, _spellings(name, profile))]
    if named or _foreign(socket):
        return named
    scores = {name: likeness(name, socket.name) for name in profiles}
    return [name for name, score in scores.items() if score and score == max(scores.values())]


def dra_socket(sockets: Iterable[Socket], driver: str, all_drivers: Iterable[str]) -> Sighting:
    """Finds a DRA driver's socket by the driver's name. Without one, any unclaimed socket leaves the state unknown."""
    registry = [each for each in sockets if each.directory == "plugins_registry"]
    if own := [each for each in registry if each.name.startswith(driver)]:
        socket = max(own, key=lambda each: each.state == "present")
        return Sighting(socket.state, socket)
    others = tuple(all_drivers)
    strangers = [each for each in registry if "csi" not in each.name and not each.name.startswith(others)]
    return Sighting("unknown" if strangers else "missing")
