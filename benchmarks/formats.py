"""`replay` of each kind of capture file."""

import gzip
import lzma
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import lz4.frame

from benchmarks.loads import ONE_CONNECTION, WEB, Capture
from benchmarks.measure import Bench, Cost
from benchmarks.page import megabytes, table
from benchmarks.programs import replay

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEADERS = replace(WEB, packets=1_000_000, snap_length=96)
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "lz4": lz4.frame.compress,
    "zst": zstd.compress,
    "gz": partial(gzip.compress, compresslevel=6),
    "xz": partial(lzma.compress, preset=0),
}


def read_formats(bench: Bench) -> str:
    def cost_of(capture: Capture) -> Cost:
        return bench.median(lambda: replay(bench, capture)[0])

    library = bench.library
    plain = library.capture(_HEADERS)
    captures = {"pcap": plain, "pcapng": library.capture(replace(_HEADERS, pcapng=True))}
    for suffix in _COMPRESSORS:
        path = library.file(f"{plain.path.name}.{suffix}", partial(_compress, plain.path, suffix))
        captures[f"pcap.{suffix}"] = replace(plain, path=path)
    start_up, rows = cost_of(library.capture(ONE_CONNECTION)).cpu, []
    for name, capture in captures.items():
        cost = cost_of(capture)
        each = (cost.cpu - start_up) / capture.packets
        size = megabytes(capture.path.stat().st_size)
        rows.append([name, size, f"{each * 1e9:,.0f}", megabytes(cost.resident)])
    return table(["Format", "File MB", "CPU ns for each packet", "Peak resident MB"], rows)


def _compress(plain: Path, suffix: str, path: Path) -> None:
    path.write_bytes(_COMPRESSORS[suffix](plain.read_bytes()))
