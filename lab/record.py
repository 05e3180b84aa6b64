"""Plays takes, many at once, and files those whose labels the recording bears out."""

import os
import resource
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from cloudidsd.detect.registry import KINDS
from cloudidsd.training.manifest import read_manifest
from lab import derive, manifest, pcap, tap
from lab.derive import Packets
from lab.manifest import NOT_APPLICABLE, Row
from lab.network import Network
from lab.scenarios import SCENARIOS
from lab.scenarios.web import busy_server
from lab.stage import SCATTERED, Stage, Take, require

FEWEST_PACKETS = 20
LARGEST_MIRRORED = 300_000


def record(folder: Path, takes: list[Take], jobs: int) -> int:
    """Adds the takes that the folder's manifest lacks. Returns how many failed; those leave no row."""
    folder.mkdir(parents=True, exist_ok=True)
    table = folder / "manifest.tsv"
    rows = manifest.rows_of(read_manifest(table, complete=False)) if table.exists() else []
    lost = {(row.group, row.seed) for row in rows if not (folder / row.file).exists()}
    rows = [row for row in rows if (row.group, row.seed) not in lost]
    manifest.write(table, rows)
    done = {(row.group, row.seed) for row in rows}
    missing = [take for take in takes if (take.scenario, take.seed) not in done]
    failed = 0
    workers = ProcessPoolExecutor(jobs, initializer=_prepare_worker, max_tasks_per_child=1)
    try:
        running = {workers.submit(record_take, folder, take): take for take in missing}
        for number, finished in enumerate(as_completed(running), 1):
            take, error = running[finished], finished.exception()
            outcome = f"FAILED: {error!r}" if error else "ok"
            print(f"{number}/{len(missing)} {take.title} {take.seed} {outcome}", file=sys.stderr)
            if error:
                failed += 1
                continue
            rows += finished.result()
            manifest.write(table, rows)
    finally:
        workers.shutdown(cancel_futures=True)
    return failed


def _prepare_worker() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the test hosts are removed.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.umask(0o022)  # Servers that drop their privileges must still read their files.


def record_take(folder: Path, take: Take) -> list[Row]:
    scenario = SCENARIOS[take.scenario]
    with Network() as network:
        stage, raw = Stage(network, take), network.folder / "raw.pcap"
        background = busy_server(stage) if take.mixed else nullcontext()
        with tap.recording(stage.watched, raw, stage.watched.interface), background:
            scenario.play(stage)
        packets = sorted(pcap.read(raw), key=lambda packet: packet.time)
    require(bool(stage.attacks) == scenario.hostile, "the labels do not fit the scenario")
    require(scenario.hostile or len(packets) >= FEWEST_PACKETS, "next to nothing was recorded")
    views = list(_views(stage, _edit(stage, packets)))
    labelled = [list(_rows(stage, take.title + suffix, view)) for suffix, view in views]
    for rows, (_, view) in zip(labelled, views, strict=True):
        pcap.write(folder / rows[0].file, view, level=9 if take.set == "sample" else 1)
    return [row for rows in labelled for row in rows]


def _edit(stage: Stage, packets: Packets) -> Packets:
    if stage.pauses:
        packets = derive.insert_pauses(packets, stage.pauses)
    for edit in stage.edits:
        packets = edit(packets)
    for cidr in sorted(stage.scattered):
        packets = derive.scatter(packets, cidr, SCATTERED[cidr], stage.random)
    moved = {cidr: SCATTERED[cidr] for cidr in stage.scattered}
    stage.attacks = [
        replace(one, attacker=moved.get(one.attacker, one.attacker), victim=moved.get(one.victim, one.victim))
        for one in stage.attacks
    ]
    return packets


def _views(stage: Stage, packets: Packets) -> Iterator[tuple[str, Packets]]:
    """The recording, and what a worse vantage point would have seen of it."""
    yield "", packets
    take, scenario = stage.take, SCENARIOS[stage.take.scenario]
    if not scenario.mirrored or len(packets) > LARGEST_MIRRORED:
        return
    view = stage.in_turn("calls", "answers", "midstream")
    if view == "midstream" and not scenario.hostile:
        yield ".midstream", packets[len(packets) // 2 :]
    elif view == "calls" or not scenario.hostile:
        sent = take.outbound == (view == "calls")
        side = derive.one_side(packets, stage.watched.mac, sent=sent)
        if len(side) >= FEWEST_PACKETS:
            yield (".sent-only" if sent else ".received-only"), side


def _rows(stage: Stage, title: str, packets: Packets) -> Iterator[Row]:
    take = stage.take
    row = Row(
        file=f"{take.scenario.replace('_', '-')}.pcap.gz"
        if take.set == "sample"
        else f"{title}.{take.seed}.pcap.gz",
        home=",".join(stage.home),
        scenario=title,
        tool=",".join(sorted(stage.tools)) or "lab",
        seed=take.seed,
        group=take.scenario,
    )
    if not stage.attacks:
        yield row
    for attack in stage.attacks:
        start, pace = attack.confirm(packets)
        yield replace(
            row,
            label="attack",
            category=KINDS[attack.kind].category,
            kind=attack.kind,
            attacker=attack.attacker,
            victim=attack.victim,
            protocol=attack.protocol,
            port=str(attack.port or NOT_APPLICABLE),
            start=f"{start:.6f}",
            pace=str(pace),
            tool=attack.tool,
            expect=attack.expectation(packets),
        )
