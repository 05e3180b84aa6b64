import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
os.environ.pop("COLUMNS", None)  # readline exports it to pytest's workers, and output would then be wrapped


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party reference data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def needs():
    """needs("nmap", "nginx") skips the test unless those programs are installed."""

    def check(*programs):
        if missing := [program for program in programs if not shutil.which(program)]:
            pytest.skip(f"needs {', '.join(missing)}")

    return check


@pytest.fixture(scope="session")
def cloudidsd():
    """Runs the installed command and returns the finished process."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("cloudidsd"), *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 600, **options})

    return run


@pytest.fixture
def receiver(monkeypatch):
    from tests.sinks.receiver import Receiver

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def hurried(monkeypatch):
    """The same retries and pauses, only shorter."""
    monkeypatch.setattr("cloudidsd.recording.recorder.TICK_SECONDS", 0.02)
    monkeypatch.setattr("cloudidsd.recording.historian.TICK_SECONDS", 0.02)
    monkeypatch.setattr("cloudidsd.recording.recorder.LIVE_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("cloudidsd.recording.faults.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("cloudidsd.sinks.worker.FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr("cloudidsd.sinks.worker.LONGEST_RETRY_SECONDS", 0.1)


@pytest.fixture
def released(tmp_path):
    """A fresh copy of what released/make.py stored with 757f136."""
    with tarfile.open(ROOT / "tests/released/757f136.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def released_contents(released):
    """What that version read back from it."""
    return json.loads((released / "expected.json").read_text())


def pytest_runtest_setup(item):
    if item.get_closest_marker("network") and os.geteuid() != 0:
        pytest.skip("needs root, to make network namespaces")


def pytest_collection_modifyitems(items):
    """The installation takes minutes, so it starts first and the rest runs beside it."""
    items.sort(key=lambda item: item.path.name != "test_service.py")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
