"""The systemd unit and the container that a control group stands for."""

import contextlib
import functools
import os
import re
from pathlib import Path

import msgspec

ROOTS = (Path("/sys/fs/cgroup/unified"), Path("/sys/fs/cgroup"))
DOCKER_CONTAINERS, POD_LOGS = Path("/var/lib/docker/containers"), Path("/var/log/containers")

_UNITS = (".service", ".scope", ".socket")
_BY_ID = re.compile(r"(?:[a-z-]+-)?([0-9a-f]{64})(?:\.scope)?")
_BY_NAME = re.compile(r"lxc\.payload\.(.+)|machine-(.+)\.scope|systemd-nspawn@(.+)\.service")
_SHORT_ID = 12
_MOST_GROUPS = 20_000


class Groups:
    """Sockets know their group by its id, which is the inode of its folder and is never used again."""

    def __init__(self) -> None:
        self._root = next((root for root in ROOTS if (root / "cgroup.procs").exists()), None)
        self._paths: dict[int, str] = {}

    def path_of(self, group: int) -> str:
        """As in "/system.slice/cron.service". Empty if the group has gone or lies outside our view."""
        if group and self._root and group not in self._paths:
            self._paths = {group: ""} | _walk(self._root)
        return self._paths.get(group, "")

    def members(self, path: str) -> list[int]:
        try:
            return [int(pid) for pid in Path(f"{self._root}{path}/cgroup.procs").read_text().split()]
        except OSError:
            return []


def _walk(root: Path) -> dict[int, str]:
    paths, waiting = {root.stat().st_ino: "/"}, [""]
    while waiting and len(paths) < _MOST_GROUPS:
        parent = waiting.pop()
        with contextlib.suppress(OSError), os.scandir(f"{root}{parent}") as entries:
            for entry in filter(os.DirEntry.is_dir, entries):
                paths[entry.inode()] = path = f"{parent}/{entry.name}"
                waiting.append(path)
    return paths


def unit_and_container(path: str) -> tuple[str, str]:
    """Users name the groups below their own, so a unit is given with all those around it."""
    units, container = [], ""
    for part in path.split("/"):
        if match := _BY_ID.fullmatch(part):
            container = container or _container_name(match[1]) or match[1][:_SHORT_ID]
        elif match := _BY_NAME.fullmatch(part):
            container = container or "".join(match.groups("")).replace(r"\x2d", "-")
        elif part.endswith(_UNITS):
            units.append(part)
    return "/".join(units), container


class _DockerContainer(msgspec.Struct, rename="pascal"):
    name: str


@functools.lru_cache(256)
def _container_name(identifier: str) -> str:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        settings = (DOCKER_CONTAINERS / identifier / "config.v2.json").read_bytes()
        return msgspec.json.decode(settings, type=_DockerContainer).name.lstrip("/")
    for log in POD_LOGS.glob(f"*_*_*-{identifier}.log"):
        pod, namespace, _ = log.name.split("_", 2)
        return f"{namespace}/{pod}"
    return ""
