"""Chooses a proxy from the environment by Go's rules, which differ from Python's on loopback, ports and CIDRs."""

from collections.abc import Collection, Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from console.errors import ConsoleError

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def is_url(text: str, schemes: Collection[str]) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in schemes and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def proxy_for(server: str, environment: Mapping[str, str]) -> str:
    """Returns the URL of the proxy that the environment sets for the server, or "" to connect directly."""

    def setting(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    variable = f"{url.scheme.upper()}_PROXY"
    proxy = setting(variable)
    exemptions = ["127.0.0.0/8", "::1", *setting("NO_PROXY").lower().split(",")]
    if not proxy or host == "localhost" or any(_exempts(rule.strip(), host, port) for rule in exemptions):
        return ""
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    if not is_url(proxy, PROXY_SCHEMES):
        raise ConsoleError(f"{variable} must be an http, https or socks5 URL")
    return proxy


def _exempts(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    rule = rule.removesuffix(f":{port}") if rule.count(":") == 1 or "]:" in rule else rule
    try:
        return ip_address(host) in ip_network(rule.strip("[]"), strict=False)
    except ValueError:
        pass
    # A leading "." or "*." covers only subdomains. A bare name also covers itself.
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))
