"""Compiles every kernel that any command runs, from nothing but the installation's own files."""

import json
import logging
import struct
import tempfile
from pathlib import Path

import numpy as np

from cloudidsd.capture.files import read_captures
from cloudidsd.capture.ring import compile_kernels
from cloudidsd.features.extractor import connection_records
from cloudidsd.features.text import RecordText
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.lists.reading import read_list
from cloudidsd.model import kernels
from cloudidsd.model.bundle import load_bundle
from cloudidsd.pipeline import Pipeline
from cloudidsd.replaying import replay_frames
from cloudidsd.storage.history.entries import EntryMaker
from cloudidsd.training.selectors.lvq import LvqSelector
from cloudidsd.zeek.files import find_logs
from cloudidsd.zeek.reading import ZeekReader

# One UDP datagram from 192.0.2.1 to 192.0.2.2, as raw IP.
_PACKET = bytes.fromhex("4500001c 00000000 40110000 c0000201 c0000202 9c400009 00080000")
_CAPTURE = struct.pack("<IHH8I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101, 1, 0, *[len(_PACKET)] * 2) + _PACKET
_ENDS = {"uid": "C", "id.orig_h": "192.0.2.1", "id.orig_p": 1, "id.resp_h": "192.0.2.2", "id.resp_p": 80}
_ZEEK_LOGS: dict[str, dict[str, object]] = {
    "conn": {"proto": "tcp", "conn_state": "SF"},
    "http": {"trans_depth": 1, "method": "GET", "host": "example.org", "uri": "/"},
}
_LIST = "192.0.2.3\n192.0.2.4:80\nexample.net\n"


def run_every_kernel() -> None:
    Pipeline(load_bundle("default"), keep_evidence=True).warm_up()
    LogParser().warm_up()
    EntryMaker(1).warm_up()
    compile_kernels()
    _run_models()
    with tempfile.TemporaryDirectory() as folder:
        _read_files(Path(folder))


def _run_models() -> None:
    """Also the stages that only a trained or learned bundle has."""
    values, bins = np.zeros((0, 0), np.float32), np.zeros((0, 0), np.int32)
    for stage in (kernels.add_products, kernels.add_squared_distances, kernels.add_squared_excess):
        stage(values, values, values)
    kernels.find_bins(values, values, bins)
    kernels.add_terms(bins, np.zeros((0, 0, 0), np.float32), values)
    LvqSelector(random_state=0).fit(np.eye(4, dtype=np.float32), [0, 0, 1, 1])


def _read_files(folder: Path) -> None:
    (capture := folder / "capture").write_bytes(_CAPTURE)
    for records in connection_records(read_captures([capture])):
        RecordText("csv").lines(records)
    (threats := folder / "list").write_text(_LIST)
    read_list(threats).warm_up()
    logging.getLogger("cloudidsd.zeek").setLevel(logging.ERROR)  # it would name the logs that are missing
    # NumPy calls a column of one row contiguous and one of more rows not, and each needs its own kernel.
    for rows in (1, 2):
        for name, fields in _ZEEK_LOGS.items():
            lines = (json.dumps({"ts": 1.0 + row, **_ENDS, **fields}) + "\n" for row in range(rows))
            (folder / f"{name}.log").write_text("".join(lines))
        replay_frames(ZeekReader(find_logs(list(folder.glob("*.log")))), load_bundle("default"))
