"""What every command shares: the version, and one line in place of a traceback."""

import importlib.metadata
import os
import subprocess

import pytest

from cloudidsd.recording.recorder import Recorder
from tests.findings import incident, whole_lives
from tests.traffic import Traffic


@pytest.fixture
def folder(tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.record(whole_lives([incident()]))
    Traffic().scan([1]).write(tmp_path / "one.pcap")
    (tmp_path / "loop").symlink_to("loop")
    return tmp_path


def assert_refused(done, cause):
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1, done.stderr


def test_version(cloudidsd):
    done = cloudidsd("--version")
    assert (done.returncode, done.stdout) == (0, f"cloudidsd {importlib.metadata.version('cloudidsd')}\n")


@pytest.mark.parametrize("fault", ["full", "closed"])
@pytest.mark.parametrize(
    "command",
    [
        "config example",
        "alerts list --state-dir .",
        "alerts list --json --state-dir .",
        "report -o - --state-dir .",
    ],
)
def test_output_that_cannot_be_written(cloudidsd, folder, command, fault):
    def spoil():
        os.close(1) if fault == "closed" else os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    done = cloudidsd(
        *command.split(), cwd=folder, preexec_fn=spoil, capture_output=False, stderr=subprocess.PIPE
    )
    assert_refused(done, "cannot write the output")


def test_a_command_without_output_needs_no_streams(cloudidsd, folder):
    done = cloudidsd("report", "--state-dir", ".", cwd=folder, preexec_fn=lambda: os.closerange(0, 3))
    assert done.returncode == 0 and "203.0.113.9" in (folder / "cloudidsd-report.html").read_text()


@pytest.mark.parametrize(
    ("name", "cause"), [("loop", "symbolic links"), ("x" * 300, "too long")], ids=["loop", "long"]
)
@pytest.mark.parametrize("command", ["replay one.pcap --stats", "report --state-dir . -o"])
def test_a_name_that_the_system_refuses(cloudidsd, folder, command, name, cause):
    assert_refused(cloudidsd(*command.split(), name, cwd=folder), cause)


@pytest.mark.parametrize("span", ["--since 1600-01-01", "--since 999999999w --until 9999-12-31"])
def test_a_report_may_reach_back_as_far_as_it_likes(cloudidsd, folder, span):
    done = cloudidsd("report", "-o", "-", "--state-dir", folder, *span.split())
    assert done.returncode == 0 and "203.0.113.9" in done.stdout, done.stderr
