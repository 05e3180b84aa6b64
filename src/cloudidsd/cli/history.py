"""cloudidsd history"""

import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudidsd.cli import filters
from cloudidsd.cli.reading import OwnerFiles
from cloudidsd.cli.run import ConfigFile
from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.daemon.settings import Config
    from cloudidsd.decode.addresses import Network
    from cloudidsd.storage.history.peers import PeerHistory, Subject
    from cloudidsd.storage.incidents import CentralLog, Entry
    from cloudidsd.storage.layout import StateDirectory

log = logging.getLogger(__name__)

_WIDEST_OWNED = {4: 16, 6: 32}


def history(
    about: Annotated[str, typer.Argument(metavar="ADDRESS|CIDR|NAME", help="A name covers those under it.")],
    since: filters.Since = None,
    connections: Annotated[
        int, typer.Option("--connections", "-n", min=0, max=10_000, metavar="N", help="The latest to show.")
    ] = 5,
    json: Annotated[
        bool, typer.Option("--json", help="A line for each peer, direction and service.")
    ] = False,
    lists: Annotated[
        list[Path] | None, typer.Option("--list", metavar="FILE", help="A threat list; may be repeated.")
    ] = None,
    owners: OwnerFiles = None,
    config: ConfigFile = None,
    state_dir: filters.StateDir = None,
) -> None:
    """Show all that is known of a peer: its traffic, names, logins and incidents."""
    from cloudidsd.storage.history.peers import peer_history, question_about, totals
    from cloudidsd.storage.history.reading import History
    from cloudidsd.storage.layout import find_state
    from cloudidsd.views.filters import parse_peer, parse_time
    from cloudidsd.views.history import print_peer, write_json

    subject, start = parse_peer(about), None if since is None else parse_time(since)
    state = find_state(state_dir)
    if json:
        stored = History(state)
        write_json(totals(stored, question_about(subject, start)), stored.words)
    else:
        settings, found = _settings(config), peer_history(state, subject, start, connections)
        networks = [subject] if not isinstance(subject, str) else found.networks
        with filters.open_log(state.path, None) as central:
            incidents = _incidents(central, subject, networks, start)
            facts = {"Trust": _trust(central, networks, settings)}
        facts |= {"Lists": _list_hits(subject, found, lists or [], settings, state)}
        print_peer(subject, found, _owner(networks, owners or [], settings, state), facts, incidents)
    if not state.history.is_dir():
        print(f"{state.path} holds no history of connections; is `storage.history` off?", file=sys.stderr)


def _settings(path: Path | None) -> "Config":
    from cloudidsd.daemon.config import load_config
    from cloudidsd.daemon.settings import Config

    try:
        return load_config(path)
    except InputError as error:
        if path:
            raise
        log.warning("%s; its lists and owners are left out", error)
        return Config()


def _incidents(
    central: "CentralLog", subject: "Subject", networks: "list[Network]", since: int | None
) -> "list[Entry]":
    """Newest first, and one more than is shown."""
    from cloudidsd.incidents.kind import COMPROMISE
    from cloudidsd.storage.search import Search
    from cloudidsd.views.filters import parse_kinds
    from cloudidsd.views.history import MOST_INCIDENTS

    found = [
        each
        for network in networks
        for each in central.search(Search(since=since, address=network), MOST_INCIDENTS + 1)
    ]
    if isinstance(subject, str):
        found += central.about_domain(
            subject, Search(since=since, kinds=parse_kinds([COMPROMISE])), MOST_INCIDENTS + 1
        )
    distinct = {entry.incident.id: entry for entry in found}.values()
    return sorted(distinct, key=lambda entry: -entry.incident.last_seen)


def _trust(central: "CentralLog", networks: "list[Network]", settings: "Config") -> str:
    from cloudidsd.response.trust import assess, recent_entries

    if not networks or any(network.num_addresses > 1 for network in networks):
        return ""
    now, half_life = time.time_ns(), settings.response.half_life_hours
    entries = [entry for network in networks for entry in recent_entries(central, network, now, half_life)]
    if not (least := next(iter(assess(entries, now, half_life)), None)):
        return "1.00; no recent incident lowers it"
    whose = f" for {least.source}" * (len(networks) > 1)
    return f"{least.value:.2f} of 1{whose}; {least.proven:.2f} by what cannot be forged"


def _owner(
    networks: "list[Network]", given: list[Path], settings: "Config", state: "StateDirectory"
) -> dict[str, str]:
    is_wide = any(network.prefixlen < _WIDEST_OWNED[network.version] for network in networks)
    if is_wide or not (networks and (given or settings.site.owners)):
        return {}
    from cloudidsd.storage.owners import Owners

    owners = Owners(state)
    if given:
        owners.read(given)
    else:
        owners.refresh(settings.site.owners)
    found = [owners(str(network[end])) for network in networks for end in (0, -1)]
    # Of a network, only what holds at both of its ends
    return {
        key.capitalize(): value
        for key, value in found[0].items()
        if all(each.get(key) == value for each in found)
    }


def _list_hits(
    subject: "Subject", found: "PeerHistory", given: list[Path], settings: "Config", state: "StateDirectory"
) -> str:
    if not (given or settings.lists):
        return ""
    from cloudidsd.daemon.lists import ListKeeper
    from cloudidsd.lists.reading import read_list

    logging.getLogger("cloudidsd.daemon.lists").setLevel(logging.WARNING)
    lists = tuple(map(read_list, given)) or ListKeeper(settings.lists, state).lists
    names = [*([subject] if isinstance(subject, str) else []), *(each.name for each in found.names)]
    networks = found.networks if isinstance(subject, str) else [subject]
    ports = [each.port for each in found.services if each.direction == "outbound"]
    hits = {each.name: each.first_hit(networks, ports, names) for each in lists}
    listed = [f"{name} ({hit})" for name, hit in hits.items() if hit]
    return f"on {', '.join(listed)}" if listed else f"on none of {', '.join(hits)}" * bool(hits)
