"""Test hosts: network namespaces on one bridge, with no default route and no link to this machine.

with Network() as network:
    server, client = network.host("server"), network.host("client")
    servers.nginx(server)
    client.run("curl", "-s", f"http://{server.ipv4}/")
"""

import ctypes
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Any, Self

from lab.wire import Wire, open_tap

CLONE_NEWNET = 0x40000000
PATIENCE = 60.0
"""Seconds to wait for what takes milliseconds on an idle machine."""


class LabError(RuntimeError):
    """A test host or one of its programs did not do its job."""


def wait_until(condition: Callable[[], object], what: str, timeout: float = PATIENCE) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what}")
        time.sleep(0.05)


def _join(namespace_file: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")


class Namespace:
    """A network namespace, and the processes that were started in it."""

    def __init__(self, namespace: str, folder: Path) -> None:
        self.namespace = namespace
        self.folder = folder
        """For this host's files. It goes with the network."""
        self._children: list[subprocess.Popen[Any]] = []
        folder.mkdir()
        folder.chmod(0o755)
        subprocess.run(["ip", "netns", "add", namespace], check=True)

    def command(self, *arguments: object) -> list[str]:
        """The command line that runs a program here. The program keeps the process id."""
        return ["ip", "netns", "exec", self.namespace, *map(str, arguments)]

    def run(self, *arguments: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a program to its end, with subprocess.run's options. Its output is captured as text."""
        defaults: dict[str, Any] = {"capture_output": True, "text": True, "timeout": 2 * PATIENCE}
        defaults["env"] = _environment()
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        done: subprocess.CompletedProcess[str]
        done = subprocess.run(self.command(*arguments), **defaults | options)
        if check and done.returncode:
            raise LabError(f"{done.args[4:]} exited with {done.returncode}: {done.stderr}")
        return done

    def spawn(self, *arguments: object, **options: Any) -> subprocess.Popen[Any]:
        """Starts a program, with Popen's options. It is killed when the network closes, at the latest."""
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        quiet["env"] = _environment()
        child = subprocess.Popen(self.command(*arguments), **quiet | options)
        self._children.append(child)
        return child

    @contextmanager
    def enter(self) -> Iterator[None]:
        """Moves the calling thread here for a while. Sockets and threads that it makes meanwhile stay."""
        with (
            Path("/proc/thread-self/ns/net").open("rb") as outside,
            Path("/run/netns", self.namespace).open("rb") as inside,
        ):
            _join(inside.fileno())
            try:
                yield
            finally:
                _join(outside.fileno())

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", input="\n".join(commands))

    def sysctl(self, settings: dict[str, object]) -> None:
        """Sets names below `net.`, such as "ipv4.ip_forward"."""
        with self.enter():
            for name, value in settings.items():
                Path("/proc/sys/net", *name.split(".")).write_text(str(value))

    def firewall(self, *rules: str, hook: str = "input") -> None:
        """Appends nftables rules, such as "tcp dport 22 drop"."""
        chain = f"chain {hook} {{ type filter hook {hook} priority 0; {'; '.join(rules)}; }}"
        self.run("nft", "-f", "-", input=f"table inet lab {{\n{chain}\n}}\n")

    def close(self) -> None:
        for child in self._children:
            child.kill()
            child.wait()
        wait_until(lambda: not self._kill_descendants(), f"the processes of {self.namespace} to end")
        subprocess.run(["ip", "netns", "delete", self.namespace], check=True)

    def _kill_descendants(self) -> int:
        # Servers fork and detach, but only what was started here lives in this namespace.
        listing = subprocess.run(["ip", "netns", "pids", self.namespace], capture_output=True, check=True)
        descendants = set(map(int, listing.stdout.split())) - {os.getpid()}
        for pid in descendants:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return len(descendants)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


class Host(Namespace):
    """A machine with one interface, whose addresses come from ranges reserved for tests."""

    interface = "eth0"

    def __init__(self, network: "Network", name: str, number: int) -> None:
        super().__init__(f"{network.name}-{name}", network.folder / name)
        self.network = network
        self.ipv4 = f"198.18.0.{number}"
        self.ipv6 = f"2001:db8::{number}"
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.port = f"port{number}"
        """The other end of its link, in `network.switch`."""
        self.ranges: list[str] = []

    def address(self, version: int) -> str:
        return self.ipv4 if version == 4 else self.ipv6

    def own(self, cidr: str) -> None:
        """Gives this host a whole range, such as 198.19.0.0/16, to answer for and to send from."""
        self.ip(f"route add local {cidr} dev lo")
        self.sysctl({"ipv6.ip_nonlocal_bind": 1})
        self.attract(cidr)

    def attract(self, cidr: str) -> None:
        """Makes the other hosts send here what is meant for a range."""
        self.ranges.append(cidr)
        for other in self.network.hosts:
            if other is not self:
                other.ip(self.route(cidr))

    def route(self, cidr: str) -> str:
        return f"route add {cidr} via {self.address(ip_network(cidr).version)}"

    def listens(self, port: int, protocol: str = "tcp") -> bool:
        return bool(self.run("ss", "-Hln", f"--{protocol}", f"sport = :{port}").stdout)

    def wait_for_port(self, port: int, protocol: str = "tcp") -> None:
        """Waits until a program here listens, without sending it anything."""
        wait_until(lambda: self.listens(port, protocol), f"{protocol} port {port}")


class Network:
    """Makes test hosts, and on leaving removes them with their processes and files. Needs root."""

    def __enter__(self) -> Self:
        self.name = f"lab{secrets.token_hex(4)}"
        self.hosts: list[Host] = []
        with ExitStack() as self._cleanup:
            self.folder = Path(tempfile.mkdtemp(prefix=self.name))
            self._cleanup.callback(shutil.rmtree, self.folder)
            self.folder.chmod(0o755)  # Servers drop their privileges.
            self.switch = Namespace(self.name, self.folder / ".switch")
            self._cleanup.callback(self.switch.close)
            self.switch.sysctl({"ipv6.conf.default.disable_ipv6": 1})
            self.switch.ip("link add bridge0 type bridge mcast_snooping 0", "link set bridge0 up")
            self._pass_frames_unchanged()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _pass_frames_unchanged(self) -> None:
        # Where br_netfilter is loaded, a bridge checks IP headers and reassembles fragments.
        with suppress(FileNotFoundError):
            self.switch.sysctl({"bridge.bridge-nf-call-iptables": 0, "bridge.bridge-nf-call-ip6tables": 0})

    def host(self, name: str, *, delay: float = 0.0, loss: float = 0.0, seed: int = 0) -> Host:
        """Adds a host. Its link takes `delay` seconds each way, and loses a share `loss` of the frames."""
        host = Host(self, name, len(self.hosts) + 1)
        self._cleanup.callback(host.close)
        host.sysctl({"ipv6.conf.default.accept_dad": 0, "ipv6.conf.default.router_solicitations": 0})
        if delay or loss:
            with host.enter():
                near = open_tap(host.interface)
            with self.switch.enter():
                far = open_tap(host.port)
            self._cleanup.callback(Wire(near, far, delay, loss, seed).close)
        else:
            self.switch.ip(f"link add {host.port} type veth peer {host.interface} netns {host.namespace}")
        self.switch.ip(f"link set {host.port} master bridge0 up")
        host.ip(
            "link set lo up",
            f"link set {host.interface} address {host.mac} up",
            f"address add {host.ipv4}/24 dev {host.interface}",
            f"address add {host.ipv6}/64 dev {host.interface} nodad",
            *(other.route(cidr) for other in self.hosts for cidr in other.ranges),
        )
        self.hosts.append(host)
        return host
