"""The `[response]` table of the configuration."""

from dataclasses import replace
from ipaddress import ip_network
from typing import Annotated, Literal

import msgspec

from cloudidsd.decode.addresses import Network
from cloudidsd.incidents.site import Machine, Site
from cloudidsd.storage.search import unmapped

LONGEST_BLOCK_SECONDS = 86_400
MOST_BLOCKS = 10_000


class ResponseSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mode: Literal["off", "dry-run", "block"] = "off"
    threshold: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5
    half_life_hours: Annotated[float, msgspec.Meta(ge=0.001, le=720)] = 6.0
    """In this time, half of what an incident cost is forgiven."""
    block_seconds: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_BLOCK_SECONDS)] = 600
    """Of a first block. Each further one lasts twice as long."""
    max_blocks: Annotated[int, msgspec.Meta(ge=1, le=MOST_BLOCKS)] = 1000
    allow: tuple[str, ...] = ()
    block_private: bool = False
    ssh_ports: tuple[Annotated[int, msgspec.Meta(ge=1, le=65_535)], ...] = ()
    """Besides 22 and those in sshd's configuration."""
    ssh_seconds: Annotated[int, msgspec.Meta(ge=1)] = 180
    """The age from which an SSH session protects its peer. sshd allows 120 s for logging in."""

    def __post_init__(self) -> None:
        self.allowed()

    def guard(self, site: Site, machine: Machine) -> Site:
        """The site with all that is never blocked."""
        return replace(site, machine=machine, allowed=self.allowed(), block_private=self.block_private)

    def allowed(self) -> tuple[Network, ...]:
        try:
            return tuple(unmapped(ip_network(text.strip())) for text in self.allow)
        except ValueError as error:
            raise ValueError(f"`allow`: {error}") from None
