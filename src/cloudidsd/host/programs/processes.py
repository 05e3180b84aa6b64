"""Sockets to programs, through /proc. It finds as much as the rights of this process allow."""

import contextlib
import os
import pwd
import time
from collections.abc import Collection, Iterable, Sequence
from ipaddress import ip_address
from itertools import islice, pairwise
from pathlib import Path

from msgspec.structs import replace

from cloudidsd.host.programs.cgroups import Groups, unit_and_container
from cloudidsd.host.programs.sockets import TCP, Flow, Socket, listed_sockets, net_table, raw_senders
from cloudidsd.incidents.incident import Program

QUICK, THOROUGH = 400, 50_000
"""How many processes and descriptors are looked at for one question."""
_MOST_GUESTS = 1024
_LONGEST_NAME = 200
_INIT = 1
_YOUNGEST, _FIRST_DESCRIPTORS = 8, 16
_START_TIME = 19  # in /proc/PID/stat, after the name


class Processes:
    def __init__(self) -> None:
        self._groups = Groups()
        self._guests: dict[str, int] = {}

    def programs(self, sockets: Sequence[Socket], effort: int = THOROUGH) -> list[Program]:
        paths = [self._groups.path_of(each.cgroup) for each in sockets]
        members = (pid for path in set(paths) for pid in self._groups.members(path))
        holders = _holders({each.inode for each in sockets}, members if all(paths) else _pids(), effort)
        return [
            _program(each, path, holders.get(each.inode)) for each, path in zip(sockets, paths, strict=True)
        ]

    def guests(self, flows: Sequence[Flow], is_handmade: bool, age: float) -> list[Program]:
        """Who opened these, from one address and `age` seconds ago, through this machine as its router."""
        protocol, address, *_ = flows[0]
        known = Program(container_ip=address)
        members = self._namespace_with(address)
        if not any(_age(pid) >= age for pid in members):  # containers inherit addresses from one another
            return [known] * len(flows)
        first = str(members[0])
        if is_handmade:
            sockets = raw_senders(protocol, first)
            if not sockets and not net_table("packet", first)[1:]:  # another guest may have forged them
                return [known] * len(flows)
        else:
            listed = listed_sockets("tcp" if protocol == TCP else "udp", protocol, first)
            ports = {flow.src_port for flow in flows}
            sockets = [each for each in listed if each.flow.src_port in ports]
        holders = _holders({each.inode for each in sockets}, members, THOROUGH)
        workers = [pid for pid in members if _read(pid, "comm") != "pause"]  # it only holds a pod open
        names = {unit_and_container(group)[1] for group in set(map(_group_of, workers))}
        known = replace(known, container=_text(names.pop()) if len(names) == 1 else "")
        named = {
            each: replace(_program(each, "", pid), container_ip=address) if _age(pid) >= age else known
            for each in sockets
            if (pid := holders.get(each.inode))
        }
        found = (
            {named.get(each, known) for each in sockets if is_handmade or each.carries(flow)}
            for flow in flows
        )
        return [programs.pop() if len(programs) == 1 else known for programs in found]

    def young_holders(self, namespace: str) -> list[tuple[Program, list[int]]]:
        """The youngest processes of a network namespace that have TCP sockets, with the first few inodes."""
        youngest = (pid for pid in sorted(_pids(), reverse=True)[:QUICK] if _link(pid, "ns/net") == namespace)
        held = {pid: _tcp_sockets(pid) for pid in islice(youngest, _YOUNGEST)}
        return [
            (_program(sockets[0], "", pid), [each.inode for each in sockets])
            for pid, sockets in held.items()
            if sockets
        ]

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


def _holders(inodes: Collection[int], pids: Iterable[int], effort: int) -> dict[int, int]:
    """A process for each inode. Young ones come first, as they are the first to go."""
    wanted = {f"socket:[{inode}]": inode for inode in inodes if inode}
    found: dict[int, int] = {}
    for pid in sorted(pids, reverse=True) if wanted else ():
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            # Half of what is left, so that one busy server does not hide the processes after it.
            for descriptor in islice(descriptors, effort // 2):
                effort -= 1
                if inode := wanted.pop(_link(pid, f"fd/{descriptor.name}"), 0):
                    found[inode] = pid
                    if not wanted:
                        return found
        if (effort := effort - 1) <= 0:
            break
    return found


def _tcp_sockets(pid: int) -> list[Socket]:
    found = []
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in islice(descriptors, _FIRST_DESCRIPTORS):
            with contextlib.suppress(OSError):
                # The link first, since asking about a file could wait for its file system.
                is_socket = _link(pid, f"fd/{descriptor.name}").startswith("socket:")
                if is_socket and os.getxattr(descriptor, "system.sockprotoname").startswith(b"TCP"):
                    status = descriptor.stat()
                    found.append(Socket(Flow(TCP, "", 0, "", 0), status.st_uid, status.st_ino))
    return found


def _age(pid: int) -> float:
    """In seconds. A process that has gone has none."""
    fields = _read(pid, "stat").rpartition(")")[2].split()
    if not fields:
        return -1.0
    return time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[_START_TIME]) / os.sysconf("SC_CLK_TCK")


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
