"""Our nftables table. The kernel holds the blocks and ends them, whatever becomes of the daemon."""

import json
import re
from collections.abc import Iterable
from ipaddress import ip_address
from typing import Any, NamedTuple

from cloudidsd.response.programs import run
from cloudidsd.response.settings import MOST_BLOCKS

TABLE = "inet cloudidsd"
# Prerouting sees what is for this machine and what it forwards, before connection tracking spends anything.
_LAYOUT = f"""
table {TABLE} {{
    set blocked4 {{ type ipv4_addr; flags timeout; size {MOST_BLOCKS}; }}
    set blocked6 {{ type ipv6_addr; flags timeout; size {MOST_BLOCKS}; }}
    chain prerouting {{ type filter hook prerouting priority raw; policy accept; }}
}}
flush chain {TABLE} prerouting
add rule {TABLE} prerouting ip saddr @blocked4 counter drop
add rule {TABLE} prerouting ip6 saddr @blocked6 counter drop
"""
_RULES = _LAYOUT.count("add rule")
_NOT_FOR_A_COMMENT = re.compile(r"[^\w .-]", re.ASCII)
_COMMENT_LENGTH = 100


class Block(NamedTuple):
    address: str
    seconds_left: int
    reason: str


class Ruleset(NamedTuple):
    blocks: list[Block]
    whole: bool
    """False if the table or its rules are gone, as after `nft flush ruleset`."""


def read() -> Ruleset:
    tables = _listed("table", _list("tables"))
    if not any(f"{table['family']} {table['name']}" == TABLE for table in tables):
        return Ruleset([], whole=False)
    content = _list("table", *TABLE.split())
    # An element that someone added by hand may be a bare address.
    elements = [
        each["elem"] if isinstance(each, dict) else {"val": each}
        for members in _listed("set", content)
        for each in members.get("elem", ())
    ]
    blocks = [
        Block(str(ip_address(each["val"])), each.get("expires", 0), each.get("comment", ""))
        for each in elements
    ]
    return Ruleset(blocks, whole=len(_listed("rule", content)) >= _RULES)


def set_up() -> None:
    """Makes or mends the table. Blocks that it holds stay."""
    _apply([_LAYOUT])


def add(blocks: Iterable[Block]) -> None:
    _apply(
        _element("add", address, f'timeout {max(int(seconds), 1)}s comment "{_comment(reason)}"')
        for address, seconds, reason in blocks
    )


def lift(addresses: Iterable[str]) -> None:
    # Added first, in the same transaction, since deleting one that has just expired would fail them all.
    _apply(_element(verb, address) for address in addresses for verb in ("add", "delete"))


def remove_table() -> None:
    _apply([f"add table {TABLE}", f"delete table {TABLE}"])


def _comment(reason: str) -> str:
    return _NOT_FOR_A_COMMENT.sub("_", reason)[:_COMMENT_LENGTH] or "-"


def _element(verb: str, address: str, options: str = "") -> str:
    parsed = ip_address(ip_address(address).packed)  # through its bytes, which drops a scope's free text
    return f"{verb} element {TABLE} blocked{parsed.version} {{ {parsed} {options} }}"


def _apply(commands: Iterable[str]) -> None:
    if script := "\n".join(commands):
        run("nft", "--file", "-", feed=script + "\n")


def _list(*what: str) -> list[dict[str, Any]]:
    content: list[dict[str, Any]] = json.loads(run("nft", "--json", "list", *what))["nftables"]
    return content


def _listed(kind: str, content: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [entry[kind] for entry in content if kind in entry]
