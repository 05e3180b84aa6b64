"""What the package derives from the source. `make check-deploy` builds and installs it."""

import re
import subprocess

import pytest

from deploy.deb import reference, system
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def commands(cloudidsd):
    return re.findall(r"^  ([a-z]+) +[A-Z]", cloudidsd("--help").stdout, re.MULTILINE)


def offered(*words):
    script = f'{reference.bash()}\nCOMP_WORDS=("$0" "$@") COMP_CWORD=$#; _cloudidsd; echo "${{COMPREPLY[@]}}"'
    return subprocess.check_output(["bash", "-c", script, "cloudidsd", *words], text=True).split()


def test_every_command_is_in_the_manual_and_is_completed(commands):
    manual = reference.manual("1.0", "2030-01-01")
    assert len(commands) > 10 and sorted(offered("")) == sorted(commands)
    assert [name for name in commands if f"cloudidsd {name}" not in manual] == []
    assert r"\-\-home\-net CIDR" in manual and "service prepare" not in manual


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rep", ["report", "replay", "reproduce"]),
        ("service ", ["install", "uninstall"]),
        ("alerts list --json --sin", ["--since"]),
        ("extract a.pcap --format k", ["kdd", "kdd41"]),
        ("replay --model run --home", ["--home-net"]),
        ("replay ", []),  # which leaves it to the shell's file names
    ],
)
def test_completion(line, expected):
    assert sorted(offered(*line.split(" "))) == sorted(expected)


def test_the_packages_units_differ_from_the_scripts_only_in_the_command():
    for name, text in system.units().items():
        source = (ROOT / "systemd" / name).read_text()
        changed = set(text.splitlines()) - set(source.splitlines())
        assert all(re.match(r"Exec\w+=/usr/bin/cloudidsd |Documentation=", line) for line in changed)
        assert "/usr/local" not in text and "service install" not in text


def test_the_package_knows_the_scripts_units_by_their_first_line():
    from cloudidsd.daemon.package import SCRIPT_MARK

    (pattern,) = re.findall("grep -qs '(.*)'", system.script("postrm"))
    for name in system.units().keys() - system.OPTIONAL_UNITS:
        text = (ROOT / "systemd" / name).read_text()
        assert SCRIPT_MARK in text and re.search(pattern, text)


@pytest.mark.parametrize("name", system.SCRIPTS)
def test_the_maintainer_scripts_are_whole(name):
    subprocess.run(["sh", "-n"], input=(script := system.script(name)), text=True, check=True)
    assert "cloudidsd.service" in script and not re.search("@[A-Z_]+@|#SHARED#", script)
