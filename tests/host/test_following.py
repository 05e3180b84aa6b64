"""Files that grow and are rotated."""

import shutil

import pytest

from cloudidsd.host.logs import following
from tests.host.lines import access, syslog


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_SURVEY_SECONDS", 0)
    path = tmp_path / "access.log"
    path.write_text(access(0, "/old") * 5)
    return path


@pytest.fixture
def news(log):
    files = following.Files([f"{log}*"])
    yield lambda: b"".join(lines.text for lines in files.read()).decode()
    files.close()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_only_new_and_whole_lines_are_passed_on(log, news):
    line = access(1, "/new")
    append(log, line[:20])
    assert news() == ""
    append(log, line[20:])
    assert (news(), news()) == (line, "")


def test_a_renamed_log_is_read_on_beside_its_successor(log, news):
    late, first = access(1, "/late"), access(2, "/first")
    append(log.rename(log.with_name("old")), late)
    append(log, first)
    assert news() == late + first


@pytest.mark.parametrize("count", [1, 9])
def test_a_log_that_is_copied_and_cut_short_is_read_once(log, news, count):
    shutil.copy(log, f"{log}.1")
    log.write_text(access(1, "/new") * count)
    assert news() == access(1, "/new") * count


def test_only_sshds_lines_leave_a_syslog_file(log, news):
    log.with_suffix(".log.auth").write_text(syslog(0, "a secret", "sudo") + syslog(1, "hello"))
    assert news() == syslog(1, "hello")


def test_an_error_log_is_never_read(log, news):
    log.with_suffix(".log.error").write_text(
        f'2027/01/04 13:00:00 [error] open() "/a\n{access(0, "/forged")}'
    )
    assert news() == ""
