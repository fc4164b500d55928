"""Finding and replacing the identifiers that their form alone gives away: IP addresses, MACs, GUIDs and UUIDs."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from random import Random

_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9][0-9a-f]))"
_END = r"(?![^\W_])"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_ADDRESS = re.compile(
    # A cgroup's name has a pod's uid with underscores.
    r"(?P<uuid>[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})"
    rf"|(?P<short_uuid>(?<=GPU-)[0-9a-f]{{8}}(?:-[0-9a-f]+)*){_END}"
    rf"|{_START}(?:(?P<mac>[0-9a-f]{{2}}(?::[0-9a-f]{{2}}){{5,}}|[0-9a-f]{{2}}(?:-[0-9a-f]{{2}}){{5,}})"
    # Switches print a MAC in fours. A version or a date that looks like that starts with a year.
    r"|(?<!\w[.-])(?P<switch_mac>(?!20\d\d[.-]\d{4}[.-]\d{4})[0-9a-f]{4}(?:[.-][0-9a-f]{4}){2,3})(?![.-]\w)"
    # A pointer or a mask of the same length has a run of zeros or of ones.
    r"|(?P<hex_guid>0x(?!0000|ffff|\w{0,10}(?:0{6}|f{6}))[0-9a-f]{16})"
    r"|(?P<ipv6>[0-9a-f]{4}(?:(?::[0-9a-f]{1,4}){7}|(?::[0-9a-f]{1,4}){0,6}::(?:[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*)?))"
    r"|(?P<guid>[0-9a-f]{4}(?::[0-9a-f]{4}){3})"
    # A fifth number makes it a version, unless that is long: an Event's name is its node's and a time.
    rf"|(?<!\d\.)(?P<ipv4>{_OCTET}(?:\.{_OCTET}){{3}})(?!\.\d{{1,3}}{_END})){_END}",
    re.IGNORECASE | re.ASCII,
)
# Ranges that are not routed, so that nobody takes an alias for a real address.
_FIRST_IPV4, _FIRST_IPV6 = IPv4Address("240.0.0.1"), IPv6Address("100::1")


def find_addresses(text: str) -> list[re.Match[str]]:
    return list(_ADDRESS.finditer(text))


def around_addresses(text: str) -> list[str]:
    """Returns the pieces of the text before, between and after its addresses."""
    return _ADDRESS.split(text)[:: _ADDRESS.groups + 1]


class AddressAliases:
    """Gives each address an alias of the same form. An alias depends only on the order in which the addresses come."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}
        self._hosts = 0
        self._random = Random(0)

    def of(self, found: re.Match[str]) -> str:
        text = found[0].lower()
        match found.lastgroup:
            case "ipv4" | "ipv6":
                return self._of_ip(text)
            case "uuid" | "short_uuid":
                # Logs cut a GPU's UUID short, and the alias of the start must stay the start of the alias.
                digits = re.sub(r"[-_]", "", text)
                return _laid_out(self._hex(digits[:8]) + self._hex(digits)[8:], text)
            case "hex_guid":
                return f"0x{self._hex(text.removeprefix('0x'))}"
            case _:
                return _laid_out(self._hex(re.sub(r"[-:.]", "", text)), text)

    def _of_ip(self, text: str) -> str:
        try:
            address = ip_address(text)
        except ValueError:  # too many groups, as where a port follows without brackets
            return _laid_out(self._hex(text.replace(":", "")), text)
        if address.is_loopback or address.is_unspecified:
            return text
        if str(address) not in self._aliases:
            self._aliases[str(address)] = str((_FIRST_IPV4 if address.version == 4 else _FIRST_IPV6) + self._hosts)
            self._hosts += 1
        return self._aliases[str(address)]

    def _hex(self, digits: str) -> str:
        if digits not in self._aliases:
            self._aliases[digits] = f"{self._random.getrandbits(4 * len(digits)):0{len(digits)}x}"
        return self._aliases[digits]


def _laid_out(digits: str, like: str) -> str:
    rest = iter(digits)
    return "".join([each if each in "-_:." else next(rest) for each in like])
