"""KDD's content features, as `extract --format kdd41` writes them and as a running detector sees them."""

import pytest

from cloudidsd.features.catalog import COLUMN, CONTENT_FEATURES
from cloudidsd.features.extractor import all_snapshots
from cloudidsd.features.snapshots import join
from tests.protocols.samples import CONVERSATIONS, LOGINS, lines, reply, request
from tests.traffic import Traffic


def typed(*pairs):
    return [step for command, output in pairs for step in (b"> %s\r\0" % command, b"< \r\n" + output)]


INTRUSION = typed(
    (b"cat /etc/passwd", b"root:x:0\r\n$ "),
    (b"gcc x.c", b"sh: gcc: not found\r\n$ "),
    (b"su", b"Password: "),
    (b"secret", b"# "),
    (b"echo + > .rhosts", b"# "),
    (b"/bin/sh", b"# "),
    (b"shutdown", b"# "),
)
UPLOAD = lines(
    *(
        b"< 220 ftp",
        b"> USER anonymous",
        b"< 331 Go on",
        b"> PASS me@",
        b"< 230 In",
        b"> CWD /usr/x",
        b"< 550 No",
    ),
    *(b"> PORT 10,0,0,1,4,1", b"< 200 OK", b"> STOR .rhosts", b"< 226 Done"),
)
CASES = [
    (
        LOGINS["telnet"] + INTRUSION,
        "hot 3 num_failed_logins 1 logged_in 1 num_compromised 1 root_shell 1 su_attempted 1 num_root 3 "
        "num_file_creations 1 num_shells 1 num_access_files 2",
    ),
    (
        UPLOAD,
        "hot 1 logged_in 1 num_compromised 1 num_file_creations 1 num_access_files 1 num_outbound_cmds 1 "
        "is_guest_login 1",
    ),
    (lines(b"< * OK", b"> a LOGIN root x", b"< a OK"), "logged_in 1 is_host_login 1"),
    (lines(b"< * OK", b"> a LOGIN root x", b"< a NO"), "num_failed_logins 1"),
    ([request(b"/../etc/passwd"), reply(404)], "hot 1 num_access_files 1"),
    ([request(b"/"), reply(200)], "logged_in 1"),
    (CONVERSATIONS["ssl"][0], ""),
]


@pytest.mark.parametrize(("steps", "expected"), CASES)
def test_each_counts_what_its_definition_says(steps, expected):
    traffic, names = Traffic().talk(*steps, port=23), [feature.name for feature in CONTENT_FEATURES]
    (row,) = traffic.rows("kdd41")
    assert list(row)[9:22] == names
    assert " ".join(f"{name} {row[name]}" for name in names if row[name] != "0") == expected
    (snapshot,) = join(list(all_snapshots(traffic.frames()))).features
    assert [snapshot[COLUMN[name]] for name in names] == [int(row[name]) for name in names]
