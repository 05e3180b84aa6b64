"""This machine's own addresses, gateways and resolvers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

from cloudidsd.capture.netlink import Topology, survey
from cloudidsd.decode.addresses import Network
from cloudidsd.errors import InputError
from cloudidsd.incidents.site import Machine

# The second names the servers behind systemd-resolved's stub.
RESOLVER_FILES = (Path("/etc/resolv.conf"), Path("/run/systemd/resolve/resolv.conf"))


def look_up_machine(resolver_files: Sequence[Path] = RESOLVER_FILES) -> Machine:
    """As it is at this moment. Raises InputError if a part cannot be found out."""
    return machine_of(survey(), resolver_files)


def machine_of(topology: Topology, resolver_files: Sequence[Path] | None = None) -> Machine:
    """Unless they are named, resolver files that cannot be read are left out."""
    files = resolver_files or [file for file in RESOLVER_FILES if os.access(file, os.R_OK) and file.is_file()]
    resolvers = tuple(server for file in files for server in _resolvers(file))
    return Machine(topology.own(), topology.gateways, resolvers)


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
