import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from cloudidsd.errors import InputError
from cloudidsd.recording.recorder import Recorder
from cloudidsd.storage import layout
from cloudidsd.storage.checks import check_storage
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory, find_state
from cloudidsd.storage.search import Search
from tests.findings import eventually, incident, whole_lives

NOBODY = 65_534
READERS = 61_234


def test_a_second_writer_is_refused_until_the_first_is_done(tmp_path):
    with Recorder(tmp_path), pytest.raises(InputError, match="another cloudidsd"):
        Recorder(tmp_path)
    Recorder(tmp_path).close()


def test_a_file_is_no_state_directory(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot use"):
        Recorder(tmp_path / "file")


def test_commands_find_the_service_before_the_user_and_never_replace_a_given_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "SERVICE_STATE", tmp_path / "service")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with pytest.raises(InputError, match="--state-dir"):
        find_state(None)
    for name in ("cloudidsd", "service"):
        Recorder(tmp_path / name).close()
        assert find_state(None).path == tmp_path / name
    with pytest.raises(InputError, match="typo"):
        find_state(tmp_path / "typo")


def test_the_doctor_names_a_damaged_database(tmp_path):
    Recorder(tmp_path).close()
    state = StateDirectory(tmp_path)
    assert check_storage(state) == []
    state.central_log.write_bytes(b"junk" * 2000)
    [problem] = check_storage(state)
    assert "incidents.db" in problem


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
def test_what_root_writes_stays_with_the_service(tmp_path):
    os.chown(tmp_path, NOBODY, NOBODY)
    with Recorder(tmp_path) as recorder:
        recorder.record(whole_lives([incident()], b"pcap"))
    with open_central_log(recorder.state) as log:
        assert len(list(log.search(Search()))) == 1
        assert {(file.stat().st_uid, file.stat().st_gid) for file in tmp_path.rglob("*")} == {
            (NOBODY, NOBODY)
        }


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
def test_the_group_can_read_whether_or_not_the_daemon_runs_and_others_cannot():
    def listing_as_nobody(group):
        # Imports come first, since the checkout may be closed to that user.
        script = f"""if True:
            import os, pathlib
            from cloudidsd.storage import incidents, layout
            os.setgroups([]); os.setgid({group}); os.setuid({NOBODY})
            with incidents.open_central_log(layout.find_state(pathlib.Path({folder!r}))) as log:
                print(list(log.search(incidents.Search())))"""
        command = [sys.executable, "-c", script]
        return subprocess.run(command, capture_output=True, text=True)

    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 0, READERS)
        Path(folder).chmod(0o2750)
        with Recorder(Path(folder)) as recorder:
            recorder.record(whole_lives([incident()]))
            eventually(lambda: recorder.writer.eve_lines)
            assert incident().id in listing_as_nobody(READERS).stdout
        assert incident().id in listing_as_nobody(READERS).stdout
        refused = listing_as_nobody(NOBODY)
    assert "InputError: may not read" in refused.stderr and "join the group" in refused.stderr
