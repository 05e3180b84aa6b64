"""The addresses that are never blocked."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Any

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.site import PRIVATE_NETWORKS, Site, within
from cloudidsd.errors import InputError
from cloudidsd.response.programs import run
from cloudidsd.response.settings import ResponseSettings


def _networks(*texts: str) -> tuple[Network, ...]:
    return tuple(map(ip_network, texts))


# The second names the servers behind systemd-resolved's stub.
RESOLVER_FILES = (Path("/etc/resolv.conf"), Path("/run/systemd/resolve/resolv.conf"))
LINK_LOCAL = _networks("169.254.0.0/16", "fe80::/10")
NOT_UNICAST = _networks("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/4", "255.255.255.255", "::/127", "ff00::/8")
PRIVATE = (*PRIVATE_NETWORKS, *_networks("100.64.0.0/10"))
PLATFORM = _networks(
    *("168.63.129.16", "fd00:ec2::/32"),  # Azure's and AWS's services for a VM
    *("35.191.0.0/16", "130.211.0.0/22", "35.235.240.0/20"),  # Google's load balancers and SSH relay
)
REASONS = ("allowed", "own", "gateway", "resolver", "proxy", "link_local", "platform", "home", "private")


class Guard:
    """What is protected at the moment when it is made. Raises InputError if that cannot be found out."""

    def __init__(
        self, settings: ResponseSettings, site: Site, resolver_files: Sequence[Path] = RESOLVER_FILES
    ) -> None:
        routes = [
            route
            for family in ("-4", "-6")
            for route in json.loads(run("ip", family, "-json", "route", "show", "table", "all") or "[]")
        ]
        # A local default route is a transparent proxy's trick, and no address of ours.
        own = [each["dst"] for each in routes if each.get("type") == "local" and each["dst"] != "default"]
        self._protected = {
            "allowed": settings.allowed(),
            "own": _networks(*own) + NOT_UNICAST,
            "gateway": _networks(*{gateway for route in routes for gateway in _gateways(route)}),
            "resolver": tuple(server for file in resolver_files for server in _resolvers(file)),
            "proxy": site.proxies,
            "link_local": LINK_LOCAL,
            "platform": PLATFORM,
            "home": site.home_networks,
            "private": () if settings.block_private else PRIVATE,
        }

    def objection(self, address: str) -> str | None:
        """One of REASONS, or None."""
        return next((reason for reason in REASONS if within(address, self._protected[reason])), None)


def _gateways(route: dict[str, Any]) -> Iterator[str]:
    for hop in (route, *route.get("nexthops", ())):
        if gateway := hop.get("gateway") or hop.get("via", {}).get("host"):
            yield gateway


def _resolvers(file: Path) -> Iterator[Network]:
    try:
        lines = file.read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    for words in map(str.split, lines):
        if len(words) > 1 and words[0] == "nameserver":
            with suppress(ValueError):
                yield ip_network(words[1].partition("%")[0].partition("#")[0])
