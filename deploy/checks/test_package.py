"""The package's whole life under a real systemd, on machines with no way out."""

import hashlib
import re
import shutil
import sys

import pytest
import yaml

from deploy.deb.system import OPTIONAL_UNITS, units
from lab.network import wait_until
from tests.conftest import ROOT
from tests.daemon.machine import booted, fetch_wheels, run
from tests.daemon.running import nmap
from tests.zeek import logs

pytestmark = pytest.mark.network

RELEASE = "757f136"
APT = "DEBIAN_FRONTEND=noninteractive apt-get --yes"
INSTALL, UPGRADE = f"{APT} install /srv/first.deb", f"{APT} install /srv/later.deb"
UPGRADE_AGAIN = "dpkg-reconfigure cloudidsd"  # the same scripts, without unpacking
INSTALL_SCRIPT = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/srv/wheels /root/checkout/systemd/install.sh"
ENABLED = [unit for unit in units() if unit not in OPTIONAL_UNITS]
CONFIG = "etc/cloudidsd/config.toml"
OWN_LINE = "# the operator's own line"
AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
IMPORT_ALL = """import cloudidsd, importlib, pkgutil
for each in pkgutil.walk_packages(cloudidsd.__path__, 'cloudidsd.'): importlib.import_module(each.name)"""


@pytest.fixture(scope="session")
def later(package, tmp_path_factory):
    """The same files under a higher version."""
    folder = tmp_path_factory.mktemp("later")
    shutil.copy(package, deb := folder / "later.deb")
    run("dpkg-deb", "--control", deb, folder / "control")
    control = folder / "control/control"
    control.write_text(re.sub("(?m)^Version: .*", r"\g<0>+1", control.read_text()))
    member = run("ar", "t", deb).split()[1]
    run("tar", "--create", "--auto-compress", f"--file={folder / member}", "-C", control.parent, ".")
    run("ar", "r", deb, folder / member)
    yield deb
    deb.unlink()


@pytest.fixture
def machine(request, package, later, sensor, peer, tmp_path, needs):
    needs("debootstrap", "systemd-nspawn", "nsenter", "nmap")
    sensor.ip(f"route add default via {peer.ipv4}")
    with booted(sensor, tmp_path / "root", getattr(request, "param", "bookworm")) as machine:
        machine.sh("rm -r /var/lib/apt/lists/*_*")  # so that apt tries to fetch no recommended package
        machine.sh("echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/quick")
        shutil.copy(package, machine.root / "srv/first.deb")
        shutil.copy(later, machine.root / "srv")
        yield machine


def scan(machine, sensor, peer):
    """Returns the incident's id."""
    nmap(peer, sensor)
    wait_until(lambda: "port_scan" in incidents(machine), "the incident")
    return re.search(r'"incident_id": ?\["(\w+)"', incidents(machine))[1]


def incidents(machine):
    return machine.sh("cloudidsd alerts list --json")


def runs_the_package(machine):
    def states(verb):
        return set(machine.sh(f"systemctl {verb} {' '.join(ENABLED)}", status=None).split())

    wait_until(lambda: states("is-active") == {"active"}, "every unit")  # apt waits only for the sensor's
    assert states("is-enabled") == {"enabled"}
    return machine.sh(f"readlink /proc/{machine.unit('MainPID')}/exe") == "/usr/lib/cloudidsd/bin/python3"


def leftovers(machine):
    return machine.sh("find / -xdev -name '*cloudidsd*' -prune -print -o -path /root/checkout -prune")


@pytest.mark.parametrize("machine", ["bookworm", "trixie"], indirect=True)
def test_install_report_upgrade_remove_and_purge(machine, sensor, peer):
    machine.sh(INSTALL)
    assert runs_the_package(machine)
    first = machine.unit("MainPID")
    status = machine.sh(f"cat /proc/{first}/status")
    assert "CapEff:\t0000000000002000" in status and "Uid:\t0\t" not in status
    incident = scan(machine, sensor, peer)
    assert machine.sh("find /var/lib/cloudidsd /var/cache/cloudidsd /etc/cloudidsd -perm /o=rwx") == ""
    assert "apt" in machine.sh("cloudidsd service uninstall --purge", status=2)

    shutil.copy(ROOT / "pcaps/demo.pcap.gz", machine.root / "srv")
    logs.write(machine.root / "srv/zeek", conn=[logs.conn(1)])
    said = machine.sh(f"""
        cloudidsd doctor
        {AS_NOBODY} cloudidsd replay /srv/demo.pcap.gz --home-net 198.18.0.1
        cloudidsd replay /srv/zeek
        cloudidsd replay /srv/demo.pcap.gz --state-dir /srv/state
        cloudidsd history 198.18.0.2 --state-dir /srv/state
        cloudidsd status --sensor-only
        cloudidsd report --state-dir /srv/state -o /srv/report.html
        cloudidsd learn --state-dir /srv/state --dry-run || [ $? = 1 ]
        /usr/lib/cloudidsd/bin/python3 -c "{IMPORT_ALL}"
    """)
    assert "Reverse shell" in said and not re.search("compiling|Traceback", said + machine.journal())
    assert machine.sh("dpkg --verify cloudidsd") == ""

    machine.sh(f'echo "{OWN_LINE}" >>/{CONFIG}; {UPGRADE}')
    second = machine.unit("MainPID")
    assert second != first and runs_the_package(machine) and incident in incidents(machine)
    assert ".parquet" in machine.sh(
        "ls /var/lib/cloudidsd/history/totals"
    )  # packed inside the unit's sandbox
    assert peer.ipv4 in machine.sh(f"cloudidsd history {peer.ipv4} --json")
    assert machine.sh(f"tail -1 /{CONFIG}; stat -c %G:%a /{CONFIG}") == f"{OWN_LINE}\ncloudidsd:640"

    (refused := machine.root / "etc/cloudidsd/config.d/site.toml").write_text("typo = 1")
    assert "the old version goes on" in machine.sh(UPGRADE_AGAIN)
    assert machine.unit("MainPID") == second
    refused.unlink()

    machine.sh(f"{APT} remove cloudidsd; test ! -e /usr/lib/cloudidsd")
    assert machine.unit("ActiveState") == "inactive"
    machine.sh(UPGRADE)
    assert runs_the_package(machine) and incident in incidents(machine)
    assert OWN_LINE in (machine.root / CONFIG).read_text()

    machine.sh(f"systemctl disable --now cloudidsd; {UPGRADE_AGAIN}")
    assert (machine.unit("UnitFileState"), machine.unit("ActiveState")) == ("disabled", "inactive")
    assert "dpkg: warning" not in machine.sh(f"{APT} purge cloudidsd")
    assert leftovers(machine) == ""


def install_by_script(machine, revision):
    checkout, srv = machine.root / "root/checkout", machine.root / "srv"
    run("git", "clone", "--quiet", "--shared", "--no-checkout", ROOT, checkout)
    run("git", "-C", checkout, "checkout", "--quiet", revision)
    fetch_wheels(
        srv / "wheels", f"--constraint={checkout}/constraints.txt", f"{checkout}[notify]", "hatchling"
    )
    machine.sh(INSTALL_SCRIPT)


def test_it_takes_over_from_the_released_script_or_leaves_it_running(machine, sensor, peer):
    install_by_script(machine, RELEASE)
    incident, old = scan(machine, sensor, peer), machine.unit("MainPID")
    machine.sh(f'echo "{OWN_LINE}" >>/{CONFIG}')
    config = (machine.root / CONFIG).read_text()

    (refused := machine.root / "etc/cloudidsd/config.d/site.toml").write_text("typo = 1")
    assert "the service is unchanged" in machine.sh(INSTALL, status=100)
    machine.sh(f"{APT} purge cloudidsd")
    assert machine.unit("MainPID") == old and incident in incidents(machine)
    assert (machine.root / CONFIG).read_text() == config
    refused.unlink()

    (override := machine.root / "etc/systemd/system/cloudidsd.service.d/test.conf").parent.mkdir()
    override.write_text("[Service]\nExecStartPre=/bin/test -e /etc/systemd/system/cloudidsd.service\n")
    assert "the old one runs again" in machine.sh(INSTALL, status=100)
    assert "/opt/cloudidsd/" in machine.sh(f"cat /proc/{machine.unit('MainPID')}/cmdline")
    shutil.rmtree(override.parent)

    assert "took over" in machine.sh("dpkg --configure cloudidsd")
    assert runs_the_package(machine) and incident in machine.sh("/usr/local/bin/cloudidsd alerts list --json")
    assert (machine.root / CONFIG).read_text() == config
    machine.sh("test ! -e /opt/cloudidsd; test ! -e /etc/systemd/system/cloudidsd.service; cloudidsd doctor")
    machine.sh(f"{APT} purge cloudidsd")
    assert leftovers(machine) == ""


def test_it_takes_over_every_unit_of_the_present_script_and_replaces_an_untouched_example(machine):
    """With the script's files and links in place, which spares a compilation."""
    release = "/opt/cloudidsd/releases/1"
    shutil.copytree(ROOT / "systemd", machine.root / "srv/systemd")
    machine.sh(f"""
        shipped={release}/lib/python3.11/site-packages/cloudidsd/systemd
        mkdir -p $shipped /etc/cloudidsd
        echo '# an older example' | tee $shipped/config.toml /{CONFIG}
        ln -s {release}/bin/cloudidsd /usr/local/bin
        cd /srv/systemd; cp {" ".join(ENABLED)} /etc/systemd/system; systemctl enable {" ".join(ENABLED)}
        {INSTALL}
    """)
    assert runs_the_package(machine) and machine.sh("dpkg --verify cloudidsd") == ""
    assert machine.sh("find /etc/systemd/system /opt -name 'cloudidsd*' -type f") == ""
    assert "upgrade it with apt" in machine.sh("/srv/systemd/install.sh", status=2)


@pytest.mark.parametrize("machine", ["trixie"], indirect=True)
def test_the_steps_of_cloud_init_install_it_and_refuse_another_file(machine, package, sensor, peer):
    data = yaml.safe_load((ROOT / "deploy/cloud-init.yaml").read_text())
    for file in data["write_files"]:
        (path := machine.root / file["path"].lstrip("/")).parent.mkdir(parents=True)
        path.write_text(file["content"])
        path.chmod(int(file["permissions"], 8))
    peer.spawn(sys.executable, "-m", "http.server", "80", cwd=package.parent)
    peer.wait_for_port(80)
    (script,) = data["runcmd"]
    script = re.sub("url=.*", f"url=http://{peer.ipv4}/{package.name}", script)
    assert "Hash Sum mismatch" in machine.sh(script, status=100)
    machine.sh(script.replace("0" * 64, hashlib.sha256(package.read_bytes()).hexdigest()))
    assert runs_the_package(machine)
    scan(machine, sensor, peer)
