import threading

import pytest

from tests.alerts.receiver import Receiver


@pytest.fixture
def receiver(monkeypatch):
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
    monkeypatch.setattr("cloudidsd.recording.recorder.LIVE_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("cloudidsd.recording.faults.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("cloudidsd.sinks.worker.FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr("cloudidsd.sinks.worker.LONGEST_RETRY_SECONDS", 0.1)
