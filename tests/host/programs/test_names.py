import os
import socket
import sys
from pathlib import Path

import pytest

from cloudidsd.host.programs import cgroups
from cloudidsd.host.programs.listeners import listeners
from cloudidsd.host.programs.processes import Processes
from cloudidsd.host.programs.sockets import TCP, UDP, Diagnostics, Flow
from cloudidsd.incidents.incident import Program
from cloudidsd.views.text import program_text
from lab.network import Network

ID = "3f" * 32


@pytest.fixture
def host():
    with Network() as network:
        yield network.host("host")


@pytest.mark.network
def test_listeners_name_their_programs(host, needs):
    needs("socat", "setpriv")
    as_nobody = ("setpriv", "--reuid=nobody")
    server = host.spawn(*as_nobody, "socat", "TCP6-LISTEN:5432", "/dev/null")
    host.wait_for_port(5432)
    with host.enter(), socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 53))
        resolver, database = listeners()
    assert (*resolver[:3], resolver.program.pid) == ("127.0.0.1", "udp", 53, os.getpid())
    assert resolver.program.executable == str(Path(sys.executable).resolve())
    assert database[:3] == ("::", "tcp", 5432)
    assert program_text(database.program).startswith(f"socat (pid {server.pid}), user nobody")


@pytest.mark.network
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("protocol", [TCP, UDP])
def test_a_connection_is_found_and_a_listener_is_not_taken_for_it(host, address, protocol):
    sort = socket.SOCK_STREAM if protocol == TCP else socket.SOCK_DGRAM
    with (
        host.enter(),
        socket.socket(socket.AF_INET6, sort) as server,
        socket.socket(socket.AF_INET6, sort) as client,
    ):
        server.bind(("::", 53))
        if protocol == TCP:
            server.listen()
        client.connect((address if ":" in address else f"::ffff:{address}", 53))
        found = Diagnostics().find(Flow(protocol, address, client.getsockname()[1], address, 53))
        assert Processes().programs([found])[0].pid == os.getpid()
        assert Diagnostics().find(Flow(protocol, address, 53, address, 9)) is None


@pytest.mark.parametrize(
    ("path", "unit", "container"),
    [
        ("/", "", ""),
        ("/system.slice/cron.service", "cron.service", ""),
        ("/user.slice/user-7.slice/user@7.service/app.slice/ssh.service", "user@7.service/ssh.service", ""),
        (f"/system.slice/docker-{ID}.scope", "", "shop"),
        (f"/docker/{ID}", "", "shop"),
        (f"/machine.slice/libpod-{'ab' * 32}.scope/container", "", "ab" * 6),
        (f"/kubepods.slice/kubepods-pod1.slice/cri-containerd-{'cd' * 32}.scope", "", "prod/api-7"),
        ("/lxc.payload.web/system.slice/nginx.service", "nginx.service", "web"),
        (r"/machine.slice/machine-my\x2dbox.scope/payload", "", "my-box"),
    ],
)
def test_control_groups(tmp_path, monkeypatch, path, unit, container):
    (tmp_path / ID).mkdir()
    (tmp_path / ID / "config.v2.json").write_text('{"ID": "3f", "Name": "/shop"}')
    (tmp_path / f"api-7_prod_app-{'cd' * 32}.log").touch()
    monkeypatch.setattr(cgroups, "DOCKER_CONTAINERS", tmp_path)
    monkeypatch.setattr(cgroups, "POD_LOGS", tmp_path)
    assert cgroups.unit_and_container(path) == (unit, container)


def test_wording():
    assert program_text(Program()) == ""
    assert program_text(Program(container_ip="172.17.0.2")) == "container 172.17.0.2"
    program = Program(process="a\x1b[2J\n", pid=7, user="0", container="shop", container_ip="172.17.0.2")
    assert program_text(program) == r"a\x1b[2J\n (pid 7), user 0, container shop at 172.17.0.2"
