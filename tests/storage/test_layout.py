import os

import pytest

from cloudidsd.alerts.recorder import Recorder
from cloudidsd.errors import InputError
from cloudidsd.storage import layout
from cloudidsd.storage.checks import check_storage
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory, find_state
from cloudidsd.storage.search import Search
from tests.findings import incident, whole_lives

NOBODY = 65_534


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
