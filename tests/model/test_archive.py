import copy
import json
import random
import struct
import tracemalloc
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

from cloudidsd.errors import InputError
from cloudidsd.model import archive
from cloudidsd.model import bundle as bundles
from cloudidsd.model.bundle import load_bundle
from cloudidsd.model.parts import Column, Part
from cloudidsd.model.stages import SPLIT, Apply, Excess
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.classifiers.elm import ExtremeLearningMachine
from cloudidsd.training.export import beyond
from cloudidsd.training.train import train
from tests.training.rows import traffic


@pytest.fixture(scope="module")
def bundle():
    """One with every kind of stage."""
    data = traffic(120).select(["service", "flag", "count", "serror_rate"])
    methods = [BoostedForest(3), "nb", "gaussian-nb", "svm", ExtremeLearningMachine(4)]
    trained = [train(data, classifier=method, name="all") for method in methods]
    stages = (Excess(np.array([[300], [400]], "f4")), Apply("least"), *beyond(9), Apply("sigmoid"))
    ceiling = Part((Column("count"),), stages, ("dos",))
    return trained[0].replace(parts=(*(part for each in trained for part in each.parts), ceiling))


@pytest.fixture
def path(bundle, tmp_path):
    bundle.save(tmp_path / "all.bundle")
    return tmp_path / "all.bundle"


def unpack(path):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    return json.loads(members.pop("manifest.json")), members


def pack(path, manifest, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("manifest.json", manifest if isinstance(manifest, str) else json.dumps(manifest))
        for name, data in members.items():
            file.writestr(name, data)


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_bundle(path)
    assert str(caught.value).isprintable()
    assert str(path) in str(caught.value)
    return str(caught.value)


def loads_and_scores_or_is_refused(path):
    try:
        loaded = load_bundle(path)
    except InputError as error:
        assert str(error).isprintable()
        return False
    X = np.random.RandomState(0).uniform(-5, 300, (40, len(loaded.features)))
    scores = loaded.score(X)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert np.isfinite(loaded.explain(X[0], 1)).all()
    return True


def test_a_saved_bundle_is_the_same_bundle(bundle, path, tmp_path):
    loaded = load_bundle(path)
    assert np.array_equal(loaded.score(bundle.sample.X), bundle.score(bundle.sample.X))
    assert (loaded.provenance, loaded.thresholds) == (bundle.provenance, bundle.thresholds)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_format_1_file_gives_the_verdicts_that_it_always_gave():
    stored = load_bundle(Path(__file__).with_name("format-1.bundle"))
    assert stored.score(stored.sample.X) == pytest.approx(np.array(stored.metrics["scores"]), abs=1e-5)


def test_thresholds_and_notes_can_be_set(bundle, path):
    bundle.replace(thresholds=np.array([0, 0.25, 1]), metrics={"found": np.int64(3)}).save(path)
    assert (load_bundle(path).thresholds, load_bundle(path).metrics) == ((0, 0.25, 1), {"found": 3})
    with pytest.raises(ValueError, match="not a probability"):
        bundle.replace(thresholds=[0, 2, 1])


def test_names_resolve_to_the_shipped_folder(path, monkeypatch):
    assert Path(__file__).parents[2] / "models" == bundles.SHIPPED
    monkeypatch.setattr(bundles, "SHIPPED", path.parent)
    assert load_bundle("all").name == "all"
    with pytest.raises(InputError, match=r"al is neither a file nor a shipped bundle \(all\)"):
        load_bundle("al")


def test_a_failed_save_leaves_the_old_file(bundle, path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(archive.os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        bundle.replace(name="other").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_newer_format_is_refused(path):
    pack(path, {"format": 2, "something": "else"}, {})
    assert "format 2, and this version reads up to 1" in refusal(path)


@pytest.mark.parametrize("content", [b"", b"\x80\x04K\x01.", b"PK\x05\x06" + bytes(18)])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    assert "is not a bundle" in refusal(path)


def test_deep_nesting_is_refused(path):
    manifest, members = unpack(path)
    manifest["bundle"]["metrics"] = {"deep": "HERE"}
    for depth in (100, 100_000):
        pack(path, json.dumps(manifest).replace('"HERE"', "[" * depth + "]" * depth), members)
        assert "is damaged" in refusal(path)


@pytest.mark.parametrize("honest", [True, False])
def test_a_bomb_is_refused_without_being_unpacked(path, honest):
    manifest, members = unpack(path)
    size = archive.MAX_BYTES + 1
    pack(path, manifest, members | {"arrays/0": bytes(size)}, zipfile.ZIP_DEFLATED)
    if not honest:
        path.write_bytes(path.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 64)))
    tracemalloc.start()
    message = refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("at most 64 MiB" if honest else "is damaged") in message
    assert peak < 2 << 20


def test_a_large_manifest_is_refused(path):
    pack(path, " " * (archive.MAX_MANIFEST_BYTES + 1), {})
    assert "its manifest is over" in refusal(path)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("column", 99, "missing column"),
        ("column", -1, "missing column"),
        ("low", 0, "trees"),
        ("high", 10**6, "trees"),
    ],
)
def test_a_tree_that_would_loop_or_read_out_of_bounds_is_refused(path, field, value, cause):
    manifest, members = unpack(path)
    member = manifest["bundle"]["parts"][0]["stages"][0]["splits"]["member"]
    splits = np.frombuffer(members[member], SPLIT).copy()
    splits[field][0] = value
    pack(path, manifest, members | {member: splits.tobytes()})
    assert cause in refusal(path)


def test_a_name_cannot_hold_control_characters(path):
    manifest, members = unpack(path)
    for change in ({"name": "a\x1b[2J\nb"}, {"\x1b[2J\n": 1}):
        pack(path, manifest | {"bundle": manifest["bundle"] | change}, members)
        assert "is damaged" in refusal(path)


def test_damaged_files(path):
    original, chance = path.read_bytes(), random.Random(0)
    survivors = 0
    for _ in range(600):
        data = bytearray(original[: chance.randrange(len(original))] if chance.random() < 0.1 else original)
        for _ in range(chance.randint(1, 3) * bool(data)):
            # The archive's directory, at the end, has most of its structure.
            data[-1 - chance.randrange(min(len(data), chance.choice([30, 1500, len(data)])))] = (
                chance.randrange(256)
            )
        path.write_bytes(data)
        survivors += loads_and_scores_or_is_refused(path)
    assert 0 < survivors < 400


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 6)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_altered_manifests_and_arrays(path):
    (original, members), chance = unpack(path), random.Random(0)
    odd = [
        None,
        True,
        -1,
        0,
        1,
        2**31,
        10**30,
        1e300,
        "",
        "normal",
        "count",
        "arrays/1",
        "int32",
        [],
        [0],
        [-1],
        {},
    ]
    survivors = 0
    for _ in range(1200):
        manifest, arrays = copy.deepcopy(original), dict(members)
        if chance.random() < 0.7:
            spots = list(places(manifest))
            (node, key), (other, other_key) = chance.sample(spots, 2)
            node[key] = copy.deepcopy(chance.choice([*odd, *[other[other_key]] * 5]))
            if chance.random() < 0.2:
                del node[key]
        else:
            name = chance.choice(list(arrays))
            data = bytearray(arrays[name])
            data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
            arrays[name] = bytes(data)
        pack(path, manifest, arrays)
        survivors += loads_and_scores_or_is_refused(path)
    assert 100 < survivors < 900


def test_too_much_work_for_a_row_is_refused(bundle):
    part = bundle.parts[0]
    with pytest.raises(ValueError, match="1 to 16 parts"):
        bundle.replace(parts=(part,) * 17)
    with pytest.raises(ValueError, match="more than 32 stages"):
        bundle.replace(parts=(msgspec.structs.replace(part, stages=part.stages + part.stages[-1:] * 32),))
