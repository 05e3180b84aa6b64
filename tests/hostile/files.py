"""The readers of files, as targets for a guided fuzzer: each must give a result or an InputError."""

import gzip
import io
import struct
import zipfile

import numpy as np

from cloudidsd.capture.files import read_captures
from cloudidsd.daemon.config import load_config
from cloudidsd.errors import InputError
from cloudidsd.model.bundle import load_bundle
from cloudidsd.training.manifest import read_manifest
from cloudidsd.training.readers import read_datasets
from tests.conftest import ROOT
from tests.daemon.test_config import UNCOMMENTED
from tests.traffic import PAGE_LOAD, Traffic
from tests.training.test_readers import CLEAN, KDD

MANIFEST = """file\tlabel\tcategory\tkind\tattacker\tvictim\tprotocol\tgroup
scan.pcap\tattack\tprobe\tport_scan\t203.0.113.66\t198.51.100.0/24,2001:db8::1\ttcp\tscans
scan.pcap\tattack\tdos\tudp_flood\tmany\t198.51.100.1\t-\tscans
calm.pcap\tbenign\t-\t-\t-\t-\t-\tcalm
"""
with zipfile.ZipFile(ROOT / "tests/model/format-1.bundle") as _archive:
    _MEMBERS = {name: _archive.read(name) for name in _archive.namelist()}


def _block(kind, body):
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def _captures(path):
    pcap = Traffic().dialogue(PAGE_LOAD).write(path).read_bytes()[:234]
    section = _block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    interface = _block(1, struct.pack("<HxxI HHB3x HHq 4x", 1, 0, 9, 1, 9, 14, 8, 5))
    packets = _block(6, struct.pack("<5I", 0, 1, 2, 8, 60) + bytes(8)) + _block(3, struct.pack("<I8x", 8))
    return [pcap, gzip.compress(pcap), section + interface + packets]


def _read_capture(path):
    for frames in read_captures([path]):
        assert (frames.index["offset"] + frames.index["captured"] <= len(frames.data)).all()


def _read_bundle(path):
    """The input is the manifest, since the archive's checksums would stop a fuzzer at the door."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in (_MEMBERS | {"manifest.json": path.read_bytes()}).items():
            archive.writestr(name, content)
    path.write_bytes(packed.getvalue())
    bundle = load_bundle(path)
    assert np.isfinite(bundle.score(np.ones((2, len(bundle.features)), np.float32))).all()


def _manifests(path):
    for name in ("scan.pcap", "calm.pcap"):
        path.with_name(name).touch()
    return [MANIFEST.encode()]


def _first_rows(text):
    return "".join(text.splitlines(keepends=True)[:4]).encode()


# What makes valid inputs, and what reads one. Both take a path that they may write to.
READERS = {
    "capture": (_captures, _read_capture),
    "bundle": (lambda path: [_MEMBERS["manifest.json"]], _read_bundle),
    "dataset": (lambda path: [_first_rows(CLEAN), _first_rows(KDD)], lambda path: read_datasets([path])),
    "manifest": (_manifests, read_manifest),
    "config": (lambda path: [UNCOMMENTED.encode()], load_config),
}


def is_read(reader, path, content):
    path.write_bytes(content)
    try:
        READERS[reader][1](path)
    except InputError as error:
        assert str(error).isprintable(), repr(error)
        return False
    return True
