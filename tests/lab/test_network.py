import subprocess
import time

import pytest

from lab import servers
from lab.network import Network

pytestmark = pytest.mark.network


def test_hosts_reach_each_other_and_have_no_other_route(needs):
    needs("nginx", "curl")
    with Network() as network:
        server = network.host("server")
        server.own("198.19.0.0/16")
        client = network.host("client")
        servers.nginx(server)
        for address in (server.ipv4, f"[{server.ipv6}]", "198.19.7.7"):
            assert client.run("curl", "-s", f"http://{address}/health").stdout == "ok"
        for version in ("-4", "-6"):
            assert client.run("ip", version, "route", "show", "default").stdout == ""


def test_nothing_is_left_after_a_failure():
    with pytest.raises(KeyError), Network() as network:
        child = network.host("server").spawn(
            "sh", "-c", "setsid sleep 100 & echo; wait", stdout=subprocess.PIPE
        )
        child.stdout.readline()
        raise KeyError
    # The pipe ends only once the detached grandchild has gone too.
    assert child.communicate(timeout=30)[0] == b""
    assert network.name not in subprocess.check_output(["ip", "netns"], text=True)
    assert not network.folder.exists()


def test_a_slow_link_delays_both_ways(needs):
    needs("nginx", "curl")
    with Network() as network:
        server, client = network.host("server"), network.host("client", delay=0.1)
        servers.nginx(server)
        began = time.monotonic()
        assert client.run("curl", "-s", f"http://{server.ipv4}/health").stdout == "ok"
        assert time.monotonic() - began > 0.4


def test_sshd_knows_an_account_that_this_machine_does_not(needs):
    needs("sshd", "ssh", "sshpass", "openssl")
    with Network() as network:
        server, client = network.host("server"), network.host("client")
        servers.sshd(server)
        ssh = ["ssh", *servers.SSH_OPTIONS, "-l", servers.USER]
        by_key = client.run(*ssh, "-i", servers.ssh_key(server), server.ipv4, "id -u")
        by_password = client.run("sshpass", "-p", servers.PASSWORD, *ssh, server.ipv6, "id -u")
        assert by_key.stdout == by_password.stdout == f"{servers.USER_ID}\n"
        assert client.run("id", servers.USER_ID, check=False).returncode
