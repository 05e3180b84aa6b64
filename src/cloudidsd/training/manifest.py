"""A table that says which captures hold which attacks."""

from dataclasses import dataclass, field
from pathlib import Path

from cloudidsd.decode.addresses import Network
from cloudidsd.detect.registry import CATEGORIES, KINDS
from cloudidsd.errors import InputError
from cloudidsd.features.traits import PROTOCOLS
from cloudidsd.incidents.site import parse_networks
from cloudidsd.training.tables import open_table, plain_name, quote

_HARMLESS = ("benign", "normal", "harmless")
_ANY = ("", "-", "many", "any")
_PROTOCOL_OF_KIND = {
    "syn_flood": "tcp", "ack_flood": "tcp", "tcp_flood": "tcp", "http_flood": "tcp", "slow_http": "tcp",
    "brute_force": "tcp", "udp_flood": "udp", "icmp_flood": "icmp",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Attack:
    category: str
    kind: str
    attackers: tuple[Network, ...]
    """Empty if they are many and not listed; likewise `victims`."""
    victims: tuple[Network, ...]
    protocol: str | None
    has_twin: bool
    """Headers cannot tell it from harmless traffic, so it is an example of neither."""
    cells: dict[str, str] = field(compare=False)
    """Its row."""


@dataclass(slots=True)
class LabelledCapture:
    path: Path
    group: str
    rest_is_harmless: bool
    """Whether the traffic outside its attacks is known to be harmless."""
    cells: dict[str, str]
    """Its first row."""
    attacks: list[Attack] = field(default_factory=list)


def read_manifest(manifest: Path, *, complete: bool = True) -> list[LabelledCapture]:
    """If `complete`, it must list a capture, and every file that it lists must be there."""
    captures: dict[str, LabelledCapture] = {}
    with open_table(manifest, lambda line: line if {"file", "label"} <= set(line) else ()) as (names, rows):
        for number, row in rows:
            cells = dict(zip(names, map(str.strip, row), strict=False))
            try:
                attack = _attack(cells)
                if not (path := manifest.parent / cells.setdefault("file", "")).is_file() and complete:
                    raise InputError(f"there is no file {quote(cells['file'])}")
            except InputError as error:
                raise InputError(f"row {number}: {error}") from error
            is_clean = attack is None or _word(cells, "background") in _HARMLESS
            capture = LabelledCapture(path, cells.get("group") or cells["file"], is_clean, cells)
            capture = captures.setdefault(cells["file"], capture)
            if attack:
                capture.attacks.append(attack)
                capture.rest_is_harmless &= is_clean
        if complete and not captures:
            raise InputError("it lists no captures")
    return list(captures.values())


def _word(cells: dict[str, str], column: str) -> str:
    return plain_name(cells.get(column, "")).strip("_.")


def _attack(cells: dict[str, str]) -> Attack | None:
    label, kind, category, protocol = (
        _word(cells, name) for name in ("label", "kind", "category", "protocol")
    )
    if label in _HARMLESS:
        return None
    if label != "attack":
        raise InputError(f"the label {quote(cells.get('label', ''))} is neither attack nor benign")
    category = category or (KINDS[kind].category if kind in KINDS else "")
    if category not in CATEGORIES:
        raise InputError(f"an attack needs a known kind, or a category: one of {', '.join(CATEGORIES)}")
    if protocol not in (*_ANY, *PROTOCOLS):
        raise InputError(f"the protocol {quote(protocol)} is not one of {', '.join(PROTOCOLS)} or any")
    attackers, victims = (
        () if (cell := cells.get(name, "")).lower() in _ANY else parse_networks([cell])
        for name in ("attacker", "victim")
    )
    known_protocol = protocol if protocol in PROTOCOLS else _PROTOCOL_OF_KIND.get(kind)
    has_twin = _word(cells, "expect") == "twin"
    return Attack(category, kind or category, attackers, victims, known_protocol, has_twin, cells)
