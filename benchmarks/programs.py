"""cloudidsd and its peers, each reading one capture file."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.loads import Capture
from benchmarks.measure import (
    CLOUDIDSD,
    Bench,
    BenchmarkError,
    Cost,
    bring_into_memory,
    measure,
    require,
    say,
)
from benchmarks.traffic import SERVERS
from cloudidsd.incidents.site import PRIVATE

_DEBIAN_RELEASE = "trixie"
_RULES = Path(__file__).with_name("thresholds.rules")
_HOME = ",".join(map(str, (SERVERS, f"2001:db8:{int(SERVERS[0]) >> 16:x}::/48", *PRIVATE)))
"""A sensor knows its own hosts. Without them it would learn no habits, and store both ends as peers."""
_METER = """import sys, nfstream
for flow in nfstream.NFStreamer(sys.argv[1], n_dissections=0, n_meters=1): pass"""


def replay(bench: Bench, capture: Capture) -> tuple[Cost, list[str]]:
    """With storage on. Returns the kinds of the incidents too, and refuses a run that got them wrong."""
    folder = bench.new_folder()
    alerts, stats = folder / "alerts", folder / "stats"
    options = ("--json", "--stats", stats, "--state-dir", folder / "state", "--home-net", _HOME)
    cost = measure(CLOUDIDSD, "replay", capture.path, *options, output=alerts)
    with alerts.open("rb") as lines:
        kinds = [json.loads(line)["alert"]["metadata"]["kind"][0] for line in lines]
    packets = json.loads(stats.read_bytes())["packets"]
    shutil.rmtree(folder)
    if packets != capture.packets:
        raise BenchmarkError(f"{capture.title}: read {packets:,} packets of {capture.packets:,}")
    if capture.attacks is not None and sorted(kinds) != sorted(capture.attacks):
        raise BenchmarkError(f"{capture.title}: reported {kinds[:10]}, but it holds {list(capture.attacks)}")
    return cost, kinds


def tcpdump(capture: Capture) -> Cost:
    """The filter matches nothing, so this is the cost of reading."""
    require("tcpdump")
    return measure("tcpdump", "-n", "-r", capture.path, "less 1")


def nfstream(capture: Capture) -> Cost:
    return measure(sys.executable, "-c", _METER, capture.path)


def nfstream_version() -> str:
    try:
        return f"NFStream {version('nfstream')}"
    except PackageNotFoundError:
        raise BenchmarkError("needs NFStream: pip install -e '.[bench]'") from None


class Suricata:
    """Debian's build, in a root of its own and without a network."""

    def __init__(self, cache: Path) -> None:
        require("unshare", "chroot", root=True)
        self._root = cache / "suricata"
        if not self._root.exists():
            _bootstrap(self._root)
        shutil.copy(_RULES, self._root)
        self._command = ("unshare", "--net", "chroot", str(self._root), "suricata")

    def version(self) -> str:
        said = subprocess.run([*self._command, "-V"], capture_output=True, text=True, check=True).stdout
        return "Suricata " + said.partition("version ")[2].split()[0]

    def with_rules(self, capture: Capture) -> Cost:
        return self._read(capture, "-S", f"/{_RULES.name}")

    def bare(self, capture: Capture) -> Cost:
        return self._read(capture, "--disable-detection", "--set", "outputs.1.eve-log.enabled=no")

    def _read(self, capture: Capture, *options: str) -> Cost:
        folder = self._root / "job"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "load").hardlink_to(capture.path)
        bring_into_memory(capture.path)
        try:
            files = ("-r", "/job/load", "-l", "/job")
            return measure(*self._command, "-k", "none", "--runmode", "single", *files, *options)
        finally:
            shutil.rmtree(folder)


def _bootstrap(root: Path) -> None:
    require("apt-get", "debootstrap")
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(query, capture_output=True, text=True).stdout.split()
    if not mirrors:
        raise BenchmarkError(f"apt names no Debian mirror; put a Debian root with Suricata in {root}")
    say(f"Installing Suricata in {root}")
    unfinished = root.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    command = ["debootstrap", "--variant=minbase", "--include=suricata", _DEBIAN_RELEASE, str(unfinished)]
    if subprocess.run([*command, mirrors[0]], stdout=subprocess.DEVNULL).returncode:
        raise BenchmarkError(f"debootstrap failed; its log is under {unfinished}")
    unfinished.rename(root)
