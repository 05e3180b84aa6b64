"""Sockets to programs, through /proc. It finds as much as the rights of this process allow."""

import contextlib
import os
import pwd
from collections.abc import Collection, Iterable, Sequence
from ipaddress import ip_address
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from cloudidsd.host.programs.cgroups import Groups, unit_and_container
from cloudidsd.host.programs.sockets import TCP, Flow, Socket, listed_sockets, net_table, raw_senders
from cloudidsd.incidents.incident import Program

MOST_DESCRIPTORS = 20_000
"""That are looked at for one question."""
_MOST_GUESTS = 1024
_LONGEST_NAME = 200
_INIT = 1


class Processes:
    def __init__(self) -> None:
        self._groups = Groups()
        self._guests: dict[str, int] = {}

    def programs(self, sockets: Sequence[Socket]) -> list[Program]:
        paths = [self._groups.path_of(each.cgroup) for each in sockets]
        suspects = (
            [pid for path in set(paths) for pid in self._groups.members(path)] if all(paths) else _pids()
        )
        holders = _holders({each.inode for each in sockets}, suspects)
        return [
            _program(each, path, holders.get(each.inode)) for each, path in zip(sockets, paths, strict=True)
        ]

    def guest(self, flow: Flow, is_handmade: bool) -> Program:
        """Who sent a packet that this machine forwards. Empty unless one namespace here has its source."""
        members = self._namespace_with(flow.src)
        if not members:
            return Program()
        first = str(members[0])
        if is_handmade:
            sockets = raw_senders(flow.protocol, first)
            if not sockets and not net_table("packet", first)[1:]:  # another guest may have forged it
                return Program(container_ip=flow.src)
        else:
            listed = listed_sockets("tcp" if flow.protocol == TCP else "udp", flow.protocol, first)
            sockets = [each for each in listed if each.inode and each.carries(flow)]
        holders = _holders({each.inode for each in sockets}, members)
        if len(holders) == len(sockets) and len(set(holders.values())) == 1:
            program = _program(sockets[0], "", holders[sockets[0].inode])
        else:
            workers = [pid for pid in members if _read(pid, "comm") != "pause"]  # it only holds a pod open
            names = {unit_and_container(_group_of(pid))[1] for pid in workers}
            program = Program(container=_text(names.pop()) if len(names) == 1 else "")
        return replace(program, container_ip=flow.src)

    def _namespace_with(self, address: str) -> list[int]:
        """Its processes."""
        namespaces: dict[str, list[int]] = {}
        known = self._guests.pop(address, 0)
        for pid in _pids():
            if name := _link(pid, "ns/net"):
                namespaces.setdefault(name, []).append(pid)
        found = [pids for pids in namespaces.values() if known in pids and _has_address(known, address)]
        found = found or [pids for pids in namespaces.values() if _has_address(pids[0], address)]
        if len(found) != 1:
            return []
        if len(self._guests) == _MOST_GUESTS:
            self._guests.clear()
        self._guests[address] = found[0][0]
        return found[0]


def _program(socket: Socket, group: str, holder: int | None) -> Program:
    if holder == _INIT and group not in ("", "/", _group_of(_INIT)):  # it only listens for another unit
        holder = None
    unit, container = unit_and_container(_group_of(holder) if holder and group in ("", "/") else group)
    name = _read(holder, "comm") if holder else ""
    return Program(
        user=_text(_user_name(socket.uid, is_ours=not container)) if socket.inode else "",
        unit=_text(unit),
        container=_text(container),
        process=_text(name),
        pid=holder if holder and name else 0,
        executable=_text(_link(holder, "exe")) if holder else "",
    )


def _holders(inodes: Collection[int], pids: Iterable[int]) -> dict[int, int]:
    """A process for each inode. Young processes and descriptors come first, as they are the first to go."""
    wanted = {f"socket:[{inode}]": inode for inode in inodes if inode}
    found: dict[int, int] = {}
    allowance = MOST_DESCRIPTORS
    for pid in sorted(pids, reverse=True):
        if not (wanted and allowance):
            break
        with contextlib.suppress(OSError):
            # Half of what is left, so that one busy server does not hide the processes after it.
            descriptors = os.listdir(f"/proc/{pid}/fd")  # noqa: PTH208
            if len(descriptors) > (share := allowance // 2):
                descriptors = descriptors[: share // 2] + descriptors[len(descriptors) - share // 2 :]
            allowance -= len(descriptors)
            for number in reversed(descriptors):
                if inode := wanted.pop(_link(pid, f"fd/{number}"), 0):
                    found[inode] = pid
                    if not wanted:
                        break
    return found


def _has_address(pid: int, address: str) -> bool:
    if ":" in address:
        digits = ip_address(address).packed.hex()
        return any(line.startswith(digits) for line in net_table("if_inet6", str(pid)))
    lines = map(str.strip, net_table("fib_trie", str(pid)))
    return (f"|-- {address}", "/32 host LOCAL") in pairwise(lines)


def _group_of(pid: int) -> str:
    paths = dict(line.split(":", 2)[1:] for line in _read(pid, "cgroup").split("\n") if line)
    unified = paths.get("", "/")
    return paths.get("name=systemd", "/") if unified == "/" else unified


def _user_name(uid: int, *, is_ours: bool) -> str:
    """A container has accounts of its own, so this machine's name for the number would mislead."""
    if is_ours or not uid:
        with contextlib.suppress(KeyError):
            return pwd.getpwuid(uid).pw_name
    return str(uid)


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def _read(pid: int, name: str) -> str:
    try:
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes()).removesuffix("\n")
    except OSError:
        return ""


def _link(pid: int, name: str) -> str:
    try:
        return os.readlink(f"/proc/{pid}/{name}")  # noqa: PTH115
    except OSError:
        return ""


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")[:_LONGEST_NAME]
