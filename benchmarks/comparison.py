"""CPU and memory on each load, beside the peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from benchmarks import programs
from benchmarks.loads import COMPARED, ONE_CONNECTION, Capture
from benchmarks.measure import MEMORY_TARGET, Bench, Cost, say
from benchmarks.page import against, megabytes, table

PEERS = {"rules": "Suricata, rules", "bare": "Suricata, bare", "nfstream": "NFStream", "tcpdump": "tcpdump"}
REAL, PUBLIC = "real", "public"
LOADS = [REAL, *(load.name for load in COMPARED), PUBLIC]

_US = "cloudidsd"
_NFSTREAM_SHARE = 40
"""NFStream takes minutes on the whole loads, so it gets a part of each."""
_RIVALS = ("rules", "bare")
_BARE_TARGET, _RULES_TARGET = 2, 7
_RULES_TARGETS = dict.fromkeys((REAL, "web", "http", "ipv6", "vxlan"), 10) | {"flood": 20}
_NANOSECONDS = 1e9

_Reader = Callable[[Capture], Cost]


def compare(bench: Bench) -> str:
    incidents: dict[str, int] = {}

    def replay(capture: Capture) -> Cost:
        cost, kinds = programs.replay(bench, capture)
        incidents[capture.title] = len(kinds)
        return cost

    readers: dict[str, _Reader] = {_US: replay, "tcpdump": programs.tcpdump, "nfstream": programs.nfstream}
    versions = [programs.nfstream_version()] if "nfstream" in bench.peers else []
    if set(_RIVALS) & set(bench.peers):
        suricata = programs.Suricata(bench.cache)
        readers |= {"rules": suricata.with_rules, "bare": suricata.bare}
        versions.insert(0, suricata.version())
    readers = {name: readers[name] for name in (_US, *PEERS) if name in (_US, *bench.peers)}
    rivals = [name for name in _RIVALS if name in readers]

    tiny = bench.library.capture(ONE_CONNECTION)
    start_up = bench.in_turn({name: partial(read, tiny) for name, read in readers.items()})
    cpu_rows, memory_rows = [], []
    for load, whole, part in _captures(bench):
        say(f"  {whole.title}")
        given = {name: part if name == "nfstream" else whole for name in readers}
        costs = bench.in_turn({name: partial(read, given[name]) for name, read in readers.items()})
        each = {name: (costs[name].cpu - start_up[name].cpu) / given[name].packets for name in readers}
        targets = {"rules": _RULES_TARGETS.get(load, _RULES_TARGET), "bare": _BARE_TARGET}
        cpu_rows.append(
            [
                *(whole.title, f"{whole.packets:,}", str(incidents[whole.title])),
                *(f"{seconds * _NANOSECONDS:,.0f}" for seconds in each.values()),
                *(_ratio(each[name], each[_US], targets[name]) for name in rivals),
            ]
        )
        ours = against(megabytes(costs[_US].resident), costs[_US].resident <= MEMORY_TARGET)
        memory_rows.append([whole.title, ours, *(megabytes(costs[name].resident) for name in rivals)])

    names = [PEERS.get(name, name) for name in readers]
    ratios = [f"{name.capitalize()} / cloudidsd" for name in rivals]
    return "\n\n".join(
        [
            "CPU nanoseconds for each packet" + (f" ({', '.join(versions)}):" if versions else ":"),
            table(["Load", "Packets", "Incidents", *names, *ratios], cpu_rows),
            "Peak resident MB:",
            table(["Load", _US, *(PEERS[name] for name in rivals)], memory_rows),
        ]
    )


def _captures(bench: Bench) -> Iterator[tuple[str, Capture, Capture]]:
    """Each load's name, and the load both whole and as NFStream gets it."""
    library, folder = bench.library, bench.reference_data / "captures"
    generated = {load.name: load for load in COMPARED}
    for name in (name for name in LOADS if name in bench.loads):
        if load := generated.get(name):
            part = replace(load, packets=load.packets // _NFSTREAM_SHARE)
            yield name, library.capture(load), library.capture(part)
        elif not folder.is_dir():
            say(f"  The load {name!r} is left out: there is no {folder}")
        elif name == REAL:
            yield name, library.harmless_captures(folder), library.harmless_captures(folder, copies=1)
        else:
            yield name, (joined := library.public_captures(folder)), joined


def _ratio(theirs: float, ours: float, target: float) -> str:
    if min(theirs, ours) <= 0:
        return "too short to tell"
    return against(f"{theirs / ours:.1f}", theirs / ours >= target)
