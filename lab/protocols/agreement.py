"""The readers beside tshark, on any captures."""

import itertools
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from cloudidsd.capture.files import read_captures
from cloudidsd.connections.tracker import Tracker
from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.decoder import Decoder
from cloudidsd.decode.packets import TCP
from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.reader import ProtocolReader
from cloudidsd.protocols.traffic import NO_DATA, NO_PACKETS, read_frames, read_packets

KINDS = ("DNS names", "server names", "paths", "statuses")
_FIELDS = (
    *(
        "tcp.stream",
        "udp.stream",
        "tcp.srcport",
        "tcp.dstport",
        "udp.srcport",
        "dns.id",
        "dns.flags.response",
    ),
    *("dns.qry.name", "tls.handshake.extensions_server_name", "http.request.uri", "http.response.code"),
)
# Names in multicast and in ICMP's quotes are no look-ups, and SSDP only borrows HTTP's syntax.
_FILTER = (
    "!icmp && !icmpv6 && ((dns && !mdns && !llmnr) || "
    "(tcp && (tls.handshake.extensions_server_name || http.request.uri || http.response.code >= 200)))"
)
_UNPRINTABLE = re.compile(r"(?:[^ -~]|\\[0-3][0-7][0-7]|\\[abfnrtv])+")
_SEPARATOR = "\x1f"

Found = set[tuple[str, int, str]]
"""The kind, the client's port, and the value. A repeat within one connection counts once."""


def captures_in(folders: Sequence[Path]) -> Iterator[Path]:
    for folder in folders:
        yield from sorted(path for path in folder.rglob("*") if {".pcap", ".pcapng"} & set(path.suffixes))


def _by_tshark(path: Path) -> Found:
    options = ["-n", "-Y", _FILTER, "-T", "fields", "-E", f"aggregator={_SEPARATOR}"]
    options += [part for field in _FIELDS for part in ("-e", field)]
    # It would wait for the end of a body, which a capture may lack.
    options += ["-o", "http.desegment_body:FALSE"]
    unpacked = subprocess.run(["xz", "-dcf", path], capture_output=True, check=True).stdout
    lines = subprocess.run(["tshark", "-r", "-", *options], input=unpacked, capture_output=True).stdout
    found: Found = set()
    for line in lines.decode(errors="replace").split("\n")[:-1]:
        row = {name: part.split(_SEPARATOR) for name, part in zip(_FIELDS, line.split("\t"), strict=False)}
        port = int(row["tcp.srcport"][-1] or row["udp.srcport"][-1])
        if row["dns.flags.response"][0] in ("0", "False"):
            names = (name.lower().replace("<root>", "") for name in row["dns.qry.name"] if name)
            found |= {(KINDS[0], port, name) for name in names}
        found |= {(KINDS[1], port, name.lower()) for name in row[_FIELDS[8]] if name}
        found |= {(KINDS[2], port, _path_of(uri)) for uri in row["http.request.uri"] if uri}
        statuses = (code for code in row["http.response.code"] if code and int(code) >= 200)
        found |= {(KINDS[3], int(row["tcp.dstport"][-1]), code) for code in statuses}
    return found


def _path_of(uri: str) -> str:
    """The part that docs/protocols.md says is kept."""
    path = uri.partition("?")[0].partition("#")[0]
    if path.lower().startswith(("http://", "https://")):
        path = "".join(path.partition("://")[2].partition("/")[1:])
    before, mark, parameter = path.partition(";")
    return (before + mark + parameter.partition("=")[0])[: x.EXCHANGE["path"].itemsize]


def _by_readers(path: Path) -> Found:
    found: Found = set()
    for _, _, rows in read_frames(read_captures([path])):
        lookups, requests = rows[rows["kind"] == x.LOOKUP], rows[rows["kind"] == x.REQUEST]
        found |= _values(KINDS[0], lookups, "name") | _values(KINDS[2], requests, "path")
        found |= _values(KINDS[3], requests[requests["status"] >= 200], "status")
    # Again without DNS, since a name that was looked up takes the place of a record's server name.
    decoder, tracker = Decoder(EVERYWHERE), Tracker(every_end=True)
    reader = ProtocolReader(decoder.heads)
    batches = ((each.data, packets) for each in read_captures([path]) for packets in decoder.decode(each))
    for data, packets in itertools.chain(batches, [(NO_DATA, NO_PACKETS)]):
        tcp = packets[packets["protocol"] == TCP]
        for _, records, _ in read_packets(tracker, reader, data, tcp, is_last=packets is NO_PACKETS):
            found |= _values(
                KINDS[1], records[(records["service"] != x.HTTP) & ~records["was_looked_up"]], "name"
            )
    return found


def _values(kind: str, rows: Array, field: str) -> Found:
    texts = (each.decode("latin-1") for each in rows[field].astype(bytes).tolist())
    return {(kind, port, text) for port, text in zip(rows["src_port"].tolist(), texts, strict=True)}


def _comparable(found: Found) -> Found:
    """tshark has its own ways to write what is not printable."""
    return {(kind, port, _UNPRINTABLE.sub("?", text)) for kind, port, text in found if text}


def compare(folders: Sequence[Path]) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for path in captures_in(folders):
        try:
            ours = _comparable(_by_readers(path))
        except InputError as error:
            print(f"{path.name}: {error}")
            continue
        theirs = _comparable(_by_tshark(path))
        for verdict, values in (("both", ours & theirs), ("tshark", theirs - ours), ("ours", ours - theirs)):
            counts.update((kind, verdict) for kind, _, _ in values)
            if verdict != "both" and values:
                examples = sorted(values)[:: -(-len(values) // 3)]
                print(f"{path.name}: {len(values)} only {verdict}, such as {examples!a:.300}")
    print("\n| Field | tshark found | The readers found the same | Share | Only the readers found |")
    print("|---|---:|---:|---:|---:|")
    for kind in KINDS:
        same, total = counts[kind, "both"], counts[kind, "both"] + counts[kind, "tshark"]
        print(f"| {kind} | {total:,} | {same:,} | {same / max(total, 1):.2%} | {counts[kind, 'ours']:,} |")
