"""Units and containers on a test host, as far as the kernel knows of such things."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from cloudidsd.host.programs.cgroups import ROOTS
from lab.network import Host, Namespace

BRIDGE, GATEWAY = "docker0", "172.29.0.1"


@contextmanager
def control_group(host: Host, name: str) -> Iterator[Callable[..., subprocess.Popen[bytes]]]:
    """Yields a function that starts a program in it, given a namespace and a command. All end on leaving."""
    root = next(root for root in ROOTS if (root / "cgroup.procs").exists())
    group, children = root / f"{host.namespace}.slice" / name, []
    group.mkdir(parents=True)

    def start(where: Namespace, *arguments: object) -> subprocess.Popen[bytes]:
        joining = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
        children.append(subprocess.Popen([*joining, *where.command(*arguments)], stdout=subprocess.DEVNULL))
        return children[-1]

    try:
        yield start
    finally:
        for child in children:
            child.kill()
            child.wait()
        group.rmdir()
        group.parent.rmdir()


@contextmanager
def container(host: Host, address: str, translation: str = "masquerade") -> Iterator[Namespace]:
    """On a bridge of the host, behind NAT. Its address is in 172.29.0.0/16."""
    host.sysctl({"ipv4.ip_forward": 1})
    rule = f"ip saddr {address} oifname {host.interface} {translation}"
    chain = f"chain out {{ type nat hook postrouting priority 0; {rule}; }}"
    host.run("nft", "-f", "-", input=f"table ip nat {{\n{chain}\n}}\n")
    with ExitStack() as cleanup:
        box = Namespace(f"{host.namespace}-box", host.folder / "box")
        cleanup.callback(box.close)
        host.ip(
            f"link add {BRIDGE} up type bridge",
            f"address add {GATEWAY}/16 dev {BRIDGE}",
            f"link add veth0 up master {BRIDGE} type veth peer eth0 netns {box.namespace}",
        )
        box.ip(
            "link set eth0 up", f"address add {address}/16 dev eth0", f"route add 198.18.0.0/15 via {GATEWAY}"
        )
        yield box
