"""A real daemon against a real password guesser."""

import sys
import time

import pytest

from lab import servers
from lab.network import wait_until
from tests.conftest import ROOT
from tests.daemon.running import COMMAND, Daemon, meta, scrape

pytestmark = [pytest.mark.response, pytest.mark.network]

BLOCK_SECONDS = 12
WORDS = 2000


def gets_page(client, server, seconds=30):
    return client.run("curl", "-sm", seconds, f"http://{server.ipv4}/health", check=False).stdout == "ok"


def blocks(server):
    return server.run("nft", "list", "set", "inet", "cloudidsd", "blocked4").stdout


def test_a_guesser_is_cut_off_until_its_block_expires_and_a_forged_flood_blocks_nobody(
    network, server, needs
):
    needs("hydra", "hping3", "sshd", "nginx", "curl")
    guesser, client = network.host("guesser"), network.host("client")
    servers.sshd(server)
    servers.nginx(server)
    daemon = Daemon(
        server, "-i", "eth0", config=f'[response]\nmode = "block"\nblock_seconds = {BLOCK_SECONDS}'
    )

    def tries():
        return (server.folder / "tcp-22.log").read_text().count("Failed password")

    (words := guesser.folder / "words").write_text("".join(f"wrong{number}\n" for number in range(WORDS)))
    options = ["-I", "-l", servers.USER, "-P", words, "-t", 8, server.ipv4, "ssh"]
    began = time.monotonic()
    hydra = guesser.spawn("timeout", 90, "hydra", *options, cwd=guesser.folder)
    daemon.wait_for(f"blocked {guesser.ipv4}")
    print(f"cut off after {time.monotonic() - began:.1f} s and {tries()} passwords")
    assert not gets_page(guesser, server, 1)
    made = tries()
    assert gets_page(client, server) and not gets_page(guesser, server, 1)
    assert tries() == made < WORDS and hydra.poll() is None
    hydra.terminate()

    # The client is busy with real sessions, which prove its address, while the flood borrows it.
    forged = ["-n", "-q", "-S", "-p", 80, "-a", client.ipv4, "-c", 10_000, "-i", "u200", server.ipv4]
    flood = guesser.spawn("timeout", 30, "hping3", *forged)
    while flood.poll() is None:
        assert gets_page(client, server)
    daemon.wait(
        lambda: any(alert["src_ip"] == client.ipv4 for alert in daemon.alerts()), "the flood's incident"
    )

    wait_until(lambda: guesser.ipv4 not in blocks(server), "the block to expire")
    assert gets_page(guesser, server) and gets_page(client, server)
    assert scrape(server)["blocks_total",] == 1 and client.ipv4 not in blocks(server)
    daemon.stop()
    assert {meta(each, "proven") for each in daemon.alerts() if each["src_ip"] == client.ipv4} == {"false"}
    assert f"blocked {client.ipv4}" not in daemon.log


def test_by_default_nothing_is_imported_or_touched_and_a_reload_switches_it_on(server):
    watched = "'cloudidsd.fleet', 'cloudidsd.response', 'nats', 'psycopg'"
    report = f"print('loaded', sorted(m for m in sys.modules if m.startswith(({watched}))), file=sys.stderr)"
    daemon = Daemon(
        server, "-i", "eth0", sabotage=f"import signal, sys\nsignal.signal(10, lambda *_: {report})"
    )
    daemon.process.send_signal(10)
    daemon.wait_for("loaded")
    only_settings = [f"cloudidsd.{part}{end}" for part in ("fleet", "response") for end in ("", ".settings")]
    assert f"loaded {only_settings}" in daemon.log and server.run("nft", "list", "tables").stdout == ""
    daemon.reload('[response]\nmode = "block"')
    assert server.run("nft", "list", "tables").stdout == "table inet cloudidsd\n"
    daemon.reload("")
    assert server.run("nft", "list", "tables").stdout == ""
    daemon.stop()


@pytest.mark.parametrize("mode", ["off", "dry-run"])
def test_a_restart_without_blocking_lifts_the_blocks_of_the_run_before(server, mode):
    Daemon(server, "-i", "eth0", config='[response]\nmode = "block"').stop()
    server.run("nft", "add element inet cloudidsd blocked4 { 203.0.113.9 timeout 600s }")
    Daemon(server, "-i", "eth0", config=f'[response]\nmode = "{mode}"').stop()
    assert server.run("nft", "list", "tables").stdout == ""


def test_without_the_right_the_daemon_does_not_start(server):
    (config := server.folder / "config.toml").write_text('[response]\nmode = "block"')
    command = [COMMAND, "run", "-i", "eth0", "--config", config, "--state-dir", server.folder / "state"]
    done = server.run("setpriv", "--bounding-set=-net_admin", *command, check=False)
    assert done.returncode == 2 and "blocks drop-in" in done.stderr


def test_a_replay_never_blocks(server):
    (config := server.folder / "config.toml").write_text('[response]\nmode = "block"')
    script = (
        f"import pathlib, cloudidsd.daemon.config as c; c.DEFAULT_CONFIG = pathlib.Path({str(config)!r})\n"
    )
    script += "from cloudidsd.cli import main; main()"
    capture, state = ROOT / "pcaps/ssh-guessing.pcap.gz", server.folder / "state"
    done = server.run(
        sys.executable, "-c", script, "replay", capture, "--json", "--state-dir", state, timeout=300
    )
    assert '"proven":["true"]' in done.stdout and server.run("nft", "list", "ruleset").stdout == ""
