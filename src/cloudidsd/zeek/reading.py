"""Log files to batches of rows for the pipeline."""

import logging
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence

import numpy as np

from cloudidsd.arrays import picked
from cloudidsd.connections.records import RECORD
from cloudidsd.detect.registry import KINDS
from cloudidsd.errors import InputError
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.zeek import rows
from cloudidsd.zeek.files import LOGS, LogFile
from cloudidsd.zeek.naming import Namer
from cloudidsd.zeek.ordering import Batch, in_order
from cloudidsd.zeek.parsing import glance

log = logging.getLogger(__name__)


class ZeekReader:
    def __init__(
        self, files: Sequence[LogFile], on_progress: Callable[[int], None] = lambda size: None
    ) -> None:
        self._files, self._on_progress = files, on_progress
        self.lines = Counter[str]()
        """By log."""

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Connection records and exchanges, each in order of time."""
        namer, heads = Namer(), list(map(glance, self._files))
        has_names = any(name in head for head in heads for name in ("dns", "http", "ssl"))
        starts = [min(head.values(), default=0) for head in heads]
        for batch in in_order(list(zip(starts, self._files, strict=True)), self._on_progress):
            self.lines.update({name: len(table) for name, table in batch.items()})
            records = rows.records_of(batch["conn"]) if "conn" in batch else np.zeros(0, RECORD)
            records["was_cut"] = not has_names  # so that no peer seems to be called by its bare address
            exchanges = _exchanges(batch)
            for name in (name for name in ("http", "ssl") if name in batch):
                namer.note(rows.claims_of(name, batch[name]), batch[name]["time"][0].as_py())
            namer.name(records, exchanges)
            yield records, exchanges
        if not self.lines:
            raise InputError(f"the Zeek logs hold no row of any that is read: {', '.join(LOGS)}")
        for line in what_did_not_run(self.lines):
            log.warning("%s", line)


def what_did_not_run(logs: Container[str]) -> Iterator[str]:
    by_need: dict[tuple[str, ...], list[str]] = {}
    for name, kind in KINDS.items():
        if not any(each in logs for each in kind.zeek_logs):
            by_need.setdefault(kind.zeek_logs, []).append(name)
    for needed, kinds in sorted(by_need.items()):
        want = " or ".join(f"{each}.log" for each in needed) or "packets"
        yield f"these detections need {want}, and did not run: {', '.join(kinds)}"


def _exchanges(batch: Batch) -> Array:
    tables = {name: rows.with_news(name, batch[name]) for name in ("dns", "http", "ssh") if name in batch}
    exchanges, start = np.zeros(sum(map(len, tables.values())), EXCHANGE), 0
    for name, table in tables.items():
        if len(table):
            rows.fill_exchanges(name, table, exchanges[start : (start := start + len(table))])
    if len(tables) < 2:
        return exchanges
    return picked(exchanges, np.argsort(exchanges["time"], kind="stable"))
