"""Our ports: which listen or have answered, who has reached them, and which of that is risky."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any

from cloudidsd.capture.netlink import survey
from cloudidsd.decode.addresses import UNSPECIFIED, Network
from cloudidsd.host.programs.listeners import Listener, listeners
from cloudidsd.incidents.incident import Program
from cloudidsd.incidents.site import within
from cloudidsd.storage.history.columns import HOST, added_up, joined, only
from cloudidsd.storage.history.folder import PORTS
from cloudidsd.storage.history.peers import Logins, as_dicts, logins_by, with_main_service
from cloudidsd.storage.history.reading import History, Question
from cloudidsd.storage.history.risky import inner_service
from cloudidsd.storage.layout import StateDirectory

RISKS = HIGH, MEDIUM, LOW, NONE = "high", "medium", "low", "none"
_PORT = (*HOST, "proto", "port")
_GUESSED_AT = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Exposed:
    address: str
    """Where it has answered, or else where it listens."""
    proto: str
    port: int
    risk: str = NONE
    reason: str = ""
    service: str = ""
    listening: bool | None = None
    """None if no sockets were asked, or the address is another machine's."""
    listens_at: str = ""
    program: Program | None = None
    connections: int = 0
    """That it answered, those of SYN scans included."""
    public_connections: int = 0
    last_public_peer: str = ""
    last_public_seen: int | None = None
    public_logins: int = 0
    public_failed_logins: int = 0
    accounts: tuple[str, ...] = ()
    """Those that public addresses logged in to, where they could be seen."""


def present_exposure(state: StateDirectory, since: int | None = None) -> list[Exposed]:
    """With this machine's sockets, unless the state is a replay's or another machine's."""
    if not state.is_of_this_machine():
        return exposure(state, since=since)
    return exposure(state, listeners(), since, survey().own())


def exposure(
    state: StateDirectory,
    listeners: Sequence[Listener] = (),
    since: int | None = None,
    own: tuple[Network, ...] = (),
) -> list[Exposed]:
    """Riskiest first. `own` are the addresses of the machine whose listeners these are."""
    history, question = History(state), Question(since=since)
    ports = _answered(history, question)
    for (host, proto, port, reach), logins in logins_by(history, question, (*_PORT, "reach")).items():
        if reach == "public":
            _add_logins(ports, (host, proto, port), logins)
    at_port: dict[tuple[str, int], list[Listener]] = {}
    for listener in listeners:
        at_port.setdefault((listener.proto, listener.port), []).append(listener)
    found, unused = [], dict.fromkeys(listeners)
    for each in ports.values():
        alike = at_port.get((each.proto, each.port), [])
        is_own = bool(own) and within(each.address, own)
        fitting = [each.address, *(UNSPECIFIED[":" in each.address :] if is_own else ())]
        if taker := next((one for address in fitting for one in alike if one.address == address), None):
            unused.pop(taker, None)
            each = replace(each, listening=True, listens_at=taker.address, program=taker.program)
        elif is_own:
            each = replace(each, listening=False)
        found.append(each)
    for address, proto, port, program in unused:
        found.append(
            Exposed(
                address=address, proto=proto, port=port, listening=True, listens_at=address, program=program
            )
        )
    return sorted(map(_judged, found), key=_urgency)


def _answered(history: History, question: Question) -> dict[tuple[Any, ...], Exposed]:
    keys = (*_PORT, "service", "reach")
    if not (pieces := [added_up(rows, keys) for rows in history.all_rows(PORTS, question)]):
        return {}
    rows, ports = added_up(joined(pieces), keys), dict[tuple[Any, ...], Exposed]()
    by_reach = as_dicts(added_up(rows, (*_PORT, "reach")), history.words)
    public = {_key(row): row for row in by_reach if row["reach"] == "public"}
    services = with_main_service(only(rows, (*_PORT, "service", "connections", "last_seen")), _PORT)
    for row in as_dicts(services, history.words):
        reached = public.get(_key(row), {})
        ports[_key(row)] = Exposed(
            address=row["host"],
            **{name: row[name] for name in ("proto", "port", "service", "connections")},
            public_connections=reached.get("connections", 0),
            last_public_peer=reached.get("peer", ""),
            last_public_seen=reached.get("last_seen"),
        )
    return ports


def _key(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["host"], row["proto"], row["port"]


def _add_logins(ports: dict[tuple[Any, ...], Exposed], key: tuple[Any, ...], logins: Logins) -> None:
    before = ports.get(key) or Exposed(address=key[0], proto=key[1], port=key[2])
    ports[key] = replace(
        before,
        service=logins.service if logins.succeeded else before.service or logins.service,
        last_public_seen=max(before.last_public_seen or 0, logins.last_seen),
        public_logins=logins.succeeded,
        public_failed_logins=logins.failed,
        accounts=logins.accounts,
    )


def _judged(port: Exposed) -> Exposed:
    inner = inner_service(port.proto, port.port, port.service, port.program.process if port.program else "")
    is_reached, is_gone = port.last_public_seen is not None, port.listening is False
    if inner and is_reached:
        risk, reason = (
            HIGH,
            f"{inner} that public addresses have {'logged in to' if port.public_logins else 'reached'}",
        )
    elif port.public_logins:
        risk, reason = MEDIUM, "public addresses have logged in"
    elif port.public_failed_logins >= _GUESSED_AT:
        risk, reason = MEDIUM, "public addresses guess at its passwords"
    elif is_reached:
        risk, reason = LOW, "public addresses have reached it"
    elif inner and port.listens_at in UNSPECIFIED:
        risk, reason = LOW, f"{inner} that listens at every address; no public one has reached it"
    elif ip_address(port.address).is_loopback:
        risk, reason = NONE, "only this machine can reach it"
    else:
        risk, reason = NONE, "no public address has reached it"
    return replace(port, risk=risk, reason=reason + "; no socket here listens on it now" * is_gone)


def _urgency(port: Exposed) -> tuple[Any, ...]:
    reach = -port.public_logins, -port.public_connections, ip_address(port.address).is_loopback
    return RISKS.index(port.risk), *reach, port.port, port.proto, port.address
