"""owners.mmdb holds three made-up networks, with the keys of MaxMind's files and of IPinfo's."""

import dataclasses
import gzip
from pathlib import Path

import pytest

from cloudidsd.errors import InputError
from cloudidsd.sinks.notice import notice_of
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.owners import Owners
from cloudidsd.views.eve import eve_record
from tests.findings import opened
from tests.storage.history.stores import HOME
from tests.traffic import ATTACKER, SERVER, Traffic

MMDB = Path(__file__).with_name("owners.mmdb")
TABLE = """\
192.0.2.0\t192.0.2.127\t64496\tUS\tEXAMPLE-1 Example, Inc.
192.0.2.128\t192.0.2.255\t0\tNone\tNot routed
203.0.113.0\t203.0.113.255\t64497\tUnknown\tMüller "Netz"
2001:db8::\t2001:db8:ffff:ffff:ffff:ffff:ffff:ffff\t64498\tJP\tSIX
"""
EXPECTED = {
    "192.0.2.0": {"owner": "AS64496 EXAMPLE-1 Example, Inc.", "country": "US"},
    "192.0.2.127": {"owner": "AS64496 EXAMPLE-1 Example, Inc.", "country": "US"},
    "203.0.113.9": {"owner": 'AS64497 Müller "Netz"'},
    "2001:db8::1": {"owner": "AS64498 SIX", "country": "JP"},
    **{address: {} for address in ("192.0.2.128", "204.0.0.0", "1.1.1.1", "2001:db9::")},
}
FORMS = {
    "plain": TABLE.encode(),
    "packed": gzip.compress(TABLE.encode()),
    "windows": ("\ufeffRanges\n\nstart\tend\tAS\tcountry\tname\n" + TABLE + "\t\t\t\t\n")
    .replace("\n", "\r\n")
    .encode(),
    "unsorted": "\n".join(TABLE.splitlines()[::-1]).encode(),
    "semicolons": TABLE.replace("\t", ";").encode(),
    "numbers": TABLE.replace("192.0.2.0\t192.0.2.127", "3221225984\t3221226111").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_iptoasn_as_people_save_it(tmp_path, form):
    (path := tmp_path / "ranges").write_bytes(FORMS[form])
    owners = Owners().read([path])
    assert {address: owners(address) for address in EXPECTED} == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.replace("64497", "x").encode(), "in line 3"),
        (TABLE.encode("utf-16"), "UTF-8"),
        (FORMS["packed"][:-20], "cut off"),
        (b"<html>Not found</html>", "neither"),
        (MMDB.read_bytes()[:-30], "damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "ranges").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        Owners(StateDirectory(tmp_path)).read([path])


def test_each_fact_comes_from_the_first_file_that_has_it(tmp_path):
    (path := tmp_path / "ranges").write_text(TABLE)
    owners = Owners().read([MMDB, path])
    assert owners("192.0.2.1") == {"owner": "AS64496 EXAMPLE-1 Example, Inc.", "country": "DE"}
    assert owners("2001:db8::1") == {"owner": "AS64501 Six", "country": "FR"}


def test_a_new_file_is_taken_up_and_a_bad_one_is_not(tmp_path):
    owners, path = Owners(StateDirectory(tmp_path)), tmp_path / "ranges"
    for content, country, problems in (
        (TABLE, "US", 0),
        ("?", "US", 1),
        (TABLE.replace("US", "CA"), "CA", 0),
    ):
        path.write_text(content)
        owners.refresh([str(path)])
        assert (owners("192.0.2.1")["country"], len(owners.problems)) == (country, problems)
    assert len(list((tmp_path / "owners").iterdir())) == 1


@pytest.mark.parametrize("ends", [(ATTACKER, SERVER), (SERVER, ATTACKER)])
def test_an_alert_names_the_owner_of_the_far_end(ends):
    site = dataclasses.replace(HOME, owners=Owners().read([MMDB]))
    (scan,) = Traffic().scan(range(1, 1001), *ends).replay(site).incidents
    assert eve_record(scan)["alert"]["metadata"]["owner"] == ["AS64500 Example \x1b[2J Hosting"]
    assert (
        "The outside address is in AS64500 Example \\x1b[2J Hosting." in notice_of(opened(scan), "web1").body
    )
