import contextlib
import csv
import gzip
import lzma
import os
import struct
import sys
import threading
import tracemalloc
import zlib

import lz4.frame
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloudidsd.capture import files
from cloudidsd.capture.files import read_captures, total_size
from cloudidsd.capture.frames import NO_TIME
from cloudidsd.capture.records import MAX_BLOCK
from cloudidsd.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SECOND = 10**9
COMPRESSORS = {"gzip": gzip.compress, "zstd": zstd.compress, "xz": lzma.compress, "lz4": lz4.frame.compress}
FORMS = {"plain": bytes, **COMPRESSORS}
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def pcap(packets, order="<", link_type=1):
    header = struct.pack(order + "IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, link_type)
    return header + b"".join(
        struct.pack(order + "IIII", *divmod(time, SECOND), len(data), length) + data
        for time, data, length, _ in packets
    )


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<", resolution=9, offset=0):
    options = struct.pack(order + "HHB3xHHq", 9, 1, resolution, 14, 8, offset)
    start = block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)
    return start + block(1, struct.pack(order + "HHI", 1, 0, 0) + options, order)


def pcapng(packets, order="<", **clock):
    return section(order, **clock) + b"".join(
        block(6, struct.pack(order + "IIIII", 0, *divmod(time, 2**32), len(data), length) + data, order)
        for time, data, length, _ in packets
    )


def sample(count, size=60):
    return [(SECOND + n, zlib.crc32(b"%d" % n).to_bytes(4) * (size // 4), size + 7, 1) for n in range(count)]


def unpack(batches):
    return [
        (time, frames.data[offset : offset + captured].tobytes(), length, link_type)
        for frames in batches
        for time, offset, captured, length, link_type in frames.index.tolist()
    ]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("captures") / "capture"

    def read(content, **options):
        path.write_bytes(content)
        return unpack(read_captures([path], **options))

    return read


def test_every_public_form_gives_its_packet_count(shared, caplog):
    folder = shared / "data/formats"
    rows = list(csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"))
    counts = {row["file"]: len(unpack(read_captures([folder / row["file"]]))) for row in rows}
    assert counts == {row["file"]: int(row["packets"]) for row in rows}
    assert "cut off" not in caplog.text


@pytest.mark.parametrize(
    "name", ["pcap-be-nano.pcap", "pcap-year-2039.pcap", "ng-mixed-resolution.pcapng", "ng-be.pcapng"]
)
def test_times_and_bytes_agree_with_scapy(shared, name):
    from scapy.utils import rdpcap

    path = shared / "data/formats" / name
    theirs = [(int(packet.time * SECOND), packet.original) for packet in rdpcap(str(path))]
    theirs = [(time if time < 2**63 else NO_TIME, data) for time, data in theirs]
    assert [packet[:2] for packet in unpack(read_captures([path]))] == theirs


@seeded
@given(
    st.lists(st.tuples(st.integers(0, 2**32 * SECOND - 1), st.binary(max_size=90), st.just(99), st.just(1))),
    st.sampled_from([pcap, pcapng]),
    st.sampled_from("<>"),
    st.sampled_from(sorted(FORMS)),
    st.integers(1, 9),
    st.integers(4, 300),
)
def test_what_is_written_is_read_whatever_the_batches(read, packets, write, order, form, batch_size, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK", chunk)
        assert read(FORMS[form](write(packets, order)), batch_size=batch_size) == packets


@settings(seeded, max_examples=600)
@given(
    st.sampled_from([pcap, pcapng]),
    st.sampled_from(["plain"] * 4 + sorted(COMPRESSORS)),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_damage_gives_frames_inside_the_file_or_a_refusal(read, write, form, changes):
    content = bytearray(FORMS[form](write(sample(6, size=20))))
    for at, value in changes:
        content[at % len(content)] = value
    with contextlib.suppress(InputError):
        for time, data, length, _ in read(content):
            assert time >= NO_TIME and len(data) <= length
            assert form != "plain" or data in content


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_at_any_byte_keeps_the_packets_before_it(read, write, caplog):
    packets = sample(3)
    ends = [len(write(packets[:count])) for count in range(4)]
    for cut in range(ends[0], ends[-1] + 1):
        caplog.clear()
        assert read(write(packets)[:cut]) == packets[: sum(end <= cut for end in ends[1:])]
        assert ("cut off" in caplog.text) == (cut not in ends)


@pytest.mark.parametrize("form", COMPRESSORS)
def test_a_cut_in_compressed_data_keeps_the_packets_before_it(read, form, caplog):
    packets = sample(20_000)
    content = FORMS[form](pcap(packets))
    found = read(content[: len(content) * 3 // 4])
    assert len(found) > 12_000 and found == packets[: len(found)]
    assert "cut off" in caplog.text


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_files_joined_with_cat(read, write, form):
    assert read(FORMS[form](write(sample(3))) + FORMS[form](write(sample(2), ">"))) == sample(3) + sample(2)


@pytest.mark.parametrize(
    ("clock", "ticks", "time"),
    [
        ({"resolution": 0x88}, 3 * 256 + 64, 3_250_000_000),
        ({"resolution": 0x80 + 30}, 5 * 2**30 + 2**29, 5_500_000_000),
        ({"resolution": 12}, 7_500_000_000_000, 7_500_000_000),
        ({"resolution": 3, "offset": 100}, 1500, 101_500_000_000),
        ({"resolution": 0}, 2**63, NO_TIME),
        ({"offset": -5}, 1, NO_TIME),
    ],
)
def test_interface_clocks(read, clock, ticks, time):
    assert read(pcapng([(ticks, b"x", 1, 1)], **clock))[0][0] == time


def test_simple_and_obsolete_packet_blocks(read):
    simple = block(3, struct.pack("<I", 5) + b"hello")
    old = block(2, struct.pack("<HHIIII", 0, 9, 0, 8, 2, 2) + b"hi")
    assert read(section() + simple + old) == [(NO_TIME, b"hello", 5, 1), (8, b"hi", 2, 1)]


def test_a_record_larger_than_a_chunk(read):
    packets = sample(2, size=3 * files.CHUNK)
    assert read(pcapng(packets)) == packets


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"time,source\n1,2\n", "is not a pcap"),
        (gzip.compress(b"only some text", mtime=0), "is not a pcap"),
        (b"\x1f\x8b\x08" + b"\xff" * 400 + bytes(70_000), "decompressed|ends before"),
        (pcap([])[:10], "ends before its header"),
        (pcap([]) + struct.pack("<IIII", 0, 0, MAX_BLOCK, 0), "limit of 16 MiB"),
        (section() + struct.pack("<III", 6, MAX_BLOCK + 4, 0), "limit of 16 MiB"),
        (section() + struct.pack("<III", 6, 0, 0), "lengths in a block disagree"),
        (section() + block(6, struct.pack("<IIIII", 1, 0, 0, 0, 0)), "not declared"),
        (section(resolution=99), "impossible clock"),
    ],
    ids=range(10),
)
def test_what_is_no_capture_is_refused_by_name(read, content, cause):
    with pytest.raises(InputError, match=f"^'.*capture' .*({cause})"):
        read(content)


def test_all_files_are_checked_before_any_is_read(tmp_path):
    (tmp_path / "good").write_bytes(pcap(sample(1)))
    with pytest.raises(InputError, match=r"gone\\x1b\[2J': No such file"):
        read_captures([tmp_path / "good", tmp_path / "gone\x1b[2J"])
    with pytest.raises(InputError, match="Is a directory"):
        read_captures([tmp_path])


def test_several_files_are_one_stream_with_progress(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    paths[0].write_bytes(gzip.compress(pcapng(sample(5))))
    paths[1].write_bytes(pcap(sample(4)))
    pieces = []
    assert unpack(read_captures(paths, on_progress=pieces.append)) == sample(5) + sample(4)
    assert sum(pieces) == total_size(paths)


@pytest.mark.parametrize("form", ["plain", "gzip"])
def test_a_slow_pipe_yields_what_it_has(monkeypatch, form):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        give_up = threading.Timer(60, pipe.close)
        give_up.start()
        batches = read_captures(["-"])
        content = pcap(sample(2))
        for piece, packet in zip((content[:110], content[110:]), sample(2), strict=True):
            pipe.write(FORMS[form](piece))
            assert unpack([next(batches)]) == [packet]
        give_up.cancel()
        assert not pipe.closed
        assert total_size(["-"]) is None


@pytest.mark.parametrize("form", ["gzip", "zstd", "lz4"])
def test_a_bomb_is_read_in_fixed_memory(tmp_path, read, form):
    read(pcap(sample(1)))
    (tmp_path / "bomb").write_bytes(FORMS[form](pcap([(0, bytes(60_000), 60_000, 1)] * 1500)))
    tracemalloc.start()
    count = sum(len(frames.index) for frames in read_captures([tmp_path / "bomb"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1500 and peak < 2 * MAX_BLOCK
