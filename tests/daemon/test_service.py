"""The service's whole life under a real systemd."""

import json
import re
import shutil
import sys

import pytest

from lab.network import wait_until
from tests.conftest import ROOT
from tests.daemon.machine import booted, fetch_wheels, run
from tests.daemon.running import nmap, scrape, total

# pip and uv, each told to use only the wheels that were brought along.
INSTALL_WHEEL_WITH_UV = "UV=/srv/uv UV_CONFIG_FILE=/srv/uv.toml /root/checkout/systemd/install.sh /srv/*.whl"
INSTALL_CHECKOUT_WITH_PIP = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/srv/wheels /root/checkout/systemd/install.sh"
UV_SETTINGS = 'no-index = true\nfind-links = ["/srv/wheels"]\n'


def exposure(report):
    return float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1])


def scan_from_a_unit(machine, peer):
    """What the alert says of a scanner that has ended before it."""
    peer.firewall("tcp dport 1-200 drop")
    scan = (
        "import time; from socket import *; "
        "held = [socket(type=SOCK_STREAM | SOCK_NONBLOCK) for _ in range(200)]; "
        f"[each.connect_ex(('{peer.ipv4}', port)) for port, each in enumerate(held, 1)]; time.sleep(0.2)"
    )
    machine.sh(f'systemd-run --service-type=oneshot --unit=job --uid=nobody python3 -c "{scan}"')
    listing = f"cloudidsd alerts list --json --target {peer.ipv4}"
    wait_until(lambda: machine.sh(listing), "the outgoing scan")
    metadata = json.loads(machine.sh(listing))["alert"]["metadata"]
    return {key: metadata.get(key) for key in ("user", "unit", "process")}


@pytest.mark.parametrize("name", ["cloudidsd", "cloudidsd-logs", "cloudidsd-programs"])
def test_the_unit_is_hardened(needs, name):
    needs("systemd-analyze")
    unit = ROOT / f"systemd/{name}.service"
    assert exposure(run("systemd-analyze", "security", "--offline=true", unit)) <= 2.0


@pytest.fixture
def machine(sensor, peer, tmp_path, needs):
    needs("debootstrap", "systemd-nspawn", "nsenter", "nmap")
    sensor.ip(f"route add default via {peer.ipv4}")
    with booted(sensor, tmp_path / "root") as machine:
        srv = machine.root / "srv"
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={srv}", ROOT)
        wanted = [f"{next(srv.glob('*.whl'))}[notify]", "hatchling", "uv"]
        pins = [f"--constraint={path}" for path in ROOT.glob("constraints.txt")]
        fetch_wheels(srv / "wheels", *pins, *wanted)
        litter = shutil.ignore_patterns(".*", "__pycache__", "build", "dist")
        shutil.copytree(ROOT, machine.root / "root/checkout", ignore=litter)
        (srv / "uv.toml").write_text(UV_SETTINGS)
        machine.sh("python3 -m zipfile -e /srv/wheels/uv-*.whl /srv/x; install /srv/x/*/scripts/uv /srv")
        yield machine


@pytest.mark.network
def test_install_attack_reload_upgrade_hang_and_remove(machine, sensor, peer):
    def incidents():
        return machine.sh("cloudidsd alerts list --json")

    machine.sh(INSTALL_WHEEL_WITH_UV)
    first = machine.unit("MainPID")
    status = machine.sh(f"cat /proc/{first}/status")
    assert "CapEff:\t0000000000002000" in status and "Uid:\t0\t" not in status
    assert exposure(machine.sh("systemd-analyze security cloudidsd --no-pager", status=None)) <= 2.0
    assert not re.search("FAIL|compiling", machine.sh("cloudidsd doctor"))
    shutil.copy(ROOT / "pcaps/demo.pcap.gz", machine.root / "srv")
    replay = "setpriv --reuid=nobody --regid=nogroup --clear-groups cloudidsd replay /srv/demo.pcap.gz"
    assert "compiling" not in machine.sh(replay)

    wait_until(lambda: total(scrape(sensor), "log_reader_up"), "the reader of the logs")
    nmap(peer, sensor)
    wait_until(lambda: peer.ipv4 in machine.journal(), "the incident in the journal")
    assert "port_scan" in incidents() and total(scrape(sensor), "incidents_total") == 1
    assert machine.sh("find /var/lib/cloudidsd /var/cache/cloudidsd /etc/cloudidsd -perm /o=rwx") == ""
    shipper = "setpriv --reuid=nobody --regid=cloudidsd --clear-groups head -1 /var/lib/cloudidsd/eve.json"
    assert json.loads(machine.sh(shipper))["src_ip"] == peer.ipv4

    assert scan_from_a_unit(machine, peer) == {
        "user": ["nobody"],
        "unit": ["job.service"],
        "process": ["python3"],
    }
    assert machine.sh("cloudidsd status", status=2).startswith("CRITICAL: 1 high-priority incident active")

    drop_in = machine.root / "etc/cloudidsd/config.d/site.toml"
    drop_in.write_text('[capture]\ninterfaces = ["eth0", "lo"]')
    machine.sh("systemctl reload cloudidsd")
    wait_until(lambda: "reloaded; watching 'eth0', 'lo'" in machine.journal(), "the reload")
    drop_in.write_text("typo = 1")
    machine.sh("systemctl reload cloudidsd", status=1)
    assert "the service is unchanged" in machine.sh("cloudidsd service install", status=2)
    drop_in.write_text('[capture]\ninterfaces = ["eth9"]')
    machine.sh("systemctl reload cloudidsd", status=1)
    drop_in.unlink()
    assert "refused its last reload" in machine.sh("cloudidsd doctor", status=1)
    assert machine.unit("MainPID") == first

    old = machine.sh("readlink /usr/local/bin/cloudidsd")
    machine.sh("mkdir /etc/systemd/system/cloudidsd.service.d")
    override = machine.root / "etc/systemd/system/cloudidsd.service.d/test.conf"
    override.write_text("[Service]\nWatchdogSec=8\nRestartSec=0\n")
    assert "compiling" not in machine.sh(INSTALL_CHECKOUT_WITH_PIP)
    second, new = machine.unit("MainPID"), machine.sh("readlink /usr/local/bin/cloudidsd")
    assert new != old and new.removesuffix("cloudidsd") in machine.sh(f"cat /proc/{second}/cmdline")
    assert "compiling" not in machine.journal() and "port_scan" in incidents()

    machine.sh(f"kill -STOP {second}")
    wait_until(
        lambda: machine.unit("MainPID") not in (second, "0") and machine.unit("SubState") == "running",
        "the restart",
    )
    assert "Watchdog timeout" in machine.journal() and "(most recent call first)" in machine.journal()

    broken = machine.root / old.lstrip("/")
    broken.write_text('#!/bin/sh\n[ "$1" = service ]\n')
    switch = f"import sys; from cloudidsd.cli import main; sys.argv = [{old!r}, 'service', 'install']; main()"
    python = new.removesuffix("cloudidsd") + "python"
    override.write_text("[Service]\nRestart=no\n")
    assert "the old one runs again" in machine.sh(f'{python} -c "{switch}"', status=2)
    assert (machine.sh("readlink /usr/local/bin/cloudidsd"), machine.unit("SubState")) == (new, "running")

    machine.sh("cloudidsd service uninstall")
    assert machine.unit("LoadState") == "not-found" and "port_scan" in incidents()
    machine.sh("cloudidsd service uninstall --purge")
    assert machine.sh("find /opt /etc /var /usr/local -name 'cloudidsd*'") == ""
