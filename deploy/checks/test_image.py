"""The image, built on a debootstrap tree, and run on a test host with the DaemonSet's own settings."""

import json
import shutil
import subprocess
import urllib.request

import pytest
import yaml

from lab.network import wait_until
from tests.conftest import ROOT
from tests.daemon.machine import debian, run
from tests.daemon.running import nmap

pytestmark = pytest.mark.network

POD = yaml.safe_load((ROOT / "deploy/daemonset.yaml").read_text())["spec"]["template"]["spec"]
IMAGE = "localhost/cloudidsd"
# podman asks for more by default than some machines may give.
LIMITS = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")


class Podman:
    """With a store of its own."""

    def __init__(self, folder):
        self.command = [
            "podman",
            f"--root={folder}/root",
            f"--runroot={folder}/run",
            f"--tmpdir={folder}/tmp",
        ]
        self.command += ["--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=runc"]

    def __call__(self, *arguments):
        return run(*self.command, *arguments)

    def attempt(self, *arguments):
        done = subprocess.run([*self.command, *arguments], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(package, needs, tmp_path_factory):
    needs("podman", "runc", "debootstrap", "nmap")
    podman = Podman(folder := tmp_path_factory.mktemp("pod"))
    left_out = ["--exclude=./var/cache/apt/*", "--exclude=./var/lib/apt/lists/*"]
    run("tar", "-cf", folder / "base.tar", *left_out, "-C", debian("trixie", "ca-certificates"), ".")
    podman("import", folder / "base.tar", "localhost/base")
    options = ["--format=docker", "--network=host", *LIMITS, "--build-arg=BASE=localhost/base"]
    podman("build", *options, f"--tag={IMAGE}", ROOT)
    print(podman("images", "--format={{.Repository}} {{.Size}}"))
    yield podman
    podman("rmi", "--all", "--force")
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def podman(built, sensor):
    yield built
    built("rm", "--all", "--force", "--volumes", "--time=0")


def on(host):
    return ["run", "--pull=never", *LIMITS, f"--network=ns:/run/netns/{host.namespace}"]


def options_of(container, volumes):
    security = container["securityContext"]
    assert security["readOnlyRootFilesystem"] and not security["allowPrivilegeEscalation"]
    yield from ("--read-only", "--read-only-tmpfs=false", "--security-opt=no-new-privileges")
    yield f"--user={security['runAsUser']}"
    yield from (f"--cap-{verb}={name}" for verb, names in security["capabilities"].items() for name in names)
    for mount in container["volumeMounts"]:
        yield f"--volume={volumes / mount['name']}:{mount['mountPath']}"
    if "resources" in container:
        yield f"--memory={container['resources']['limits']['memory'].removesuffix('i')}"


def reports_a_scan(podman, sensor, peer):
    nmap(peer, sensor)
    wait_until(lambda: peer.ipv4 in podman("exec", "ids", "cloudidsd", "alerts", "list"), "the incident")
    status = podman("exec", "ids", "cat", "/proc/1/status")
    assert "Uid:\t9464\t" in status and "CapEff:\t0000000000002000" in status
    assert "compiling" not in podman.attempt("logs", "ids")[1]


def test_it_reports_a_scan_and_its_health(podman, sensor, peer):
    least = ["--cap-drop=ALL", "--cap-add=NET_RAW", "--security-opt=no-new-privileges"]
    podman(*on(sensor), "--detach", "--name=ids", *least, "--read-only", "--tmpfs=/tmp", IMAGE)
    sensor.wait_for_port(9464)
    reports_a_scan(podman, sensor, peer)
    podman("healthcheck", "run", "ids")
    assert "FAIL" not in podman("exec", "ids", "cloudidsd", "doctor", "-i", "eth0")
    podman("exec", "ids", "rm", "/var/lib/cloudidsd/vitals.json")  # as if no daemon were running
    assert podman.attempt("healthcheck", "run", "ids")[0] == 1
    podman("stop", "ids")
    assert json.loads(podman("inspect", "ids"))[0]["State"]["ExitCode"] == 0


def test_without_the_capability_it_says_so_and_still_reads_files(podman, sensor):
    status, said = podman.attempt(*on(sensor), "--cap-drop=ALL", IMAGE)
    assert status == 2 and "CAP_NET_RAW" in said
    captures = f"--volume={ROOT}/pcaps:/pcaps:ro"
    assert "Port scan" in podman(
        *on(sensor), "--cap-drop=ALL", captures, IMAGE, "replay", "/pcaps/demo.pcap.gz"
    )


def test_it_runs_as_the_daemonset_describes(podman, sensor, peer, tmp_path):
    for volume in POD["volumes"]:
        (tmp_path / volume["name"]).mkdir()
        (tmp_path / volume["name"]).chmod(0o777 if "emptyDir" in volume else 0o755)
    (tmp_path / "config/site.toml").write_text('[capture]\nfilter = "not port 873"\n')
    (first,), (main,) = POD["initContainers"], POD["containers"]
    podman(*on(sensor), *options_of(first, tmp_path), f"--entrypoint={json.dumps(first['command'])}", IMAGE)
    arguments = [each.replace("$(NODE_IP)", sensor.ipv4) for each in main["args"]]
    podman(*on(sensor), "--detach", "--name=ids", *options_of(main, tmp_path), IMAGE, *arguments)
    sensor.wait_for_port(port := main["ports"][0]["containerPort"])
    reports_a_scan(podman, sensor, peer)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with peer.enter():
        direct.open(f"http://{sensor.ipv4}:{port}{main['readinessProbe']['httpGet']['path']}").close()
        assert b"cloudidsd_incidents_total" in direct.open(f"http://{sensor.ipv4}:{port}/metrics").read()
