import dataclasses

import pytest

from cloudidsd.errors import InputError
from cloudidsd.training.manifest import read_manifest
from tests.hostile.files import MANIFEST, READERS, is_read


@pytest.mark.parametrize("reader", READERS)
def test_the_guided_fuzzer_starts_from_valid_files(reader, tmp_path):
    path = tmp_path / "input"
    for content in READERS[reader][0](path):
        assert is_read(reader, path, content)
        assert not is_read(reader, path, b"\0[" + content[:9])


def quoted(separator):
    return "".join('"' + line.replace("\t", f'"{separator}"') + '"\n' for line in MANIFEST.splitlines())


HEADER, BODY = MANIFEST.split("\n", 1)
SAVED = {
    "commas": quoted(",").encode(),
    "semicolons": MANIFEST.replace("\t", ";").encode(),
    "capitals": f"{HEADER.title()}\n{BODY.replace('attack', 'Attack').replace('tcp', 'TCP')}".encode(),
    "a byte-order mark": MANIFEST.encode("utf-8-sig"),
    "CRLF": MANIFEST.replace("\n", "\r\n").encode(),
    "empty rows": MANIFEST.replace("\n", "\n\n\t\t\t\t\t\t\t\n").encode(),
    "a title": f"Captures of March\n\n{MANIFEST}".encode(),
    "spaces": MANIFEST.replace("\t", " \t ").encode(),
}


@pytest.mark.parametrize("habit", SAVED)
def test_manifests_as_people_save_them(habit, tmp_path):
    def read(content):
        path.write_bytes(content)
        return [dataclasses.replace(capture, cells={}) for capture in read_manifest(path)]

    (clean,) = READERS["manifest"][0](path := tmp_path / "manifest.tsv")
    assert [len(capture.attacks) for capture in read(clean)] == [2, 0]
    assert read(SAVED[habit]) == read(clean)


def test_a_manifest_in_another_encoding_is_refused_with_the_cause(tmp_path):
    (tmp_path / "manifest.tsv").write_bytes(MANIFEST.encode("utf-16"))
    with pytest.raises(InputError, match="is not UTF-8 text"):
        read_manifest(tmp_path / "manifest.tsv")
