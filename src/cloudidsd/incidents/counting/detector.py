"""From a table's rows, through a bundle, to an activity's counts."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from cloudidsd.arrays import picked, viewed
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents.activity import Activity
from cloudidsd.incidents.counting.tables import Table, new_table
from cloudidsd.incidents.detector import CountingDetector
from cloudidsd.incidents.minimum import Minimum
from cloudidsd.incidents.observation import NO_FEATURES, Observation, as_dicts
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array
from cloudidsd.model.own import OwnModel, own_model
from cloudidsd.protocols.dialogues import ROW, with_plain_text
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.units import NEVER

_MOST_FLAGGED, _MOST_RUNS = 4096, 64


@dataclass(frozen=True)
class Counting:
    """How one detection counts."""

    bundle: str
    features: tuple[Feature, ...]
    minimum: Minimum
    row: np.dtype[Any]
    capacity: int
    kernel: Callable[..., int]
    """Takes exchanges, a clock to go on to, the minimum, the table, room for due rows, and the context."""
    is_enough: Callable[[Array, int], Array]
    columns: Callable[[Array], list[Array]]

    def new_table(self) -> Table:
        return new_table(self.capacity, with_plain_text(self.row))

    def due_rows(self, table: Table, exchanges: Array, until: int, least: int, *context: Array) -> Array:
        out = np.empty(table.waiting + len(exchanges), table.rows.dtype)
        count = self.kernel(viewed(exchanges, ROW), until, least, table, out, *context)
        rows = viewed(out[:count], self.row)
        return picked(rows, self.is_enough(rows, least)) if count else rows

    def matrix(self, rows: Array) -> Array:
        return np.column_stack(self.columns(rows)).astype(np.float32)


class Flagged(Observation):
    """A row of the table."""

    def __init__(
        self, fields: dict[str, Any], confidence: float, drivers: Callable[[], dict[str, float]], site: Site
    ) -> None:
        super().__init__(fields, NO_FEATURES, confidence)
        self.drivers, self.site = drivers, site


class JudgingDetector(CountingDetector):
    counting: Counting

    def __init__(self) -> None:
        self._table: Table | None = None  # commands that only list the detectors need none
        self._flagged: OrderedDict[int, tuple[float, Array]] = OrderedDict()

    @cached_property
    def _model(self) -> OwnModel:
        return own_model(self.counting.bundle, self.counting.features)

    def context(self) -> tuple[Array, ...]:
        """What else its kernel takes."""
        return ()

    def count(self, exchanges: Array, until: int) -> list[Observation]:
        counting, self._table = self.counting, self._table or self.counting.new_table()
        rows = counting.due_rows(
            self._table, exchanges, until, counting.minimum.of(self.site.minimums), *self.context()
        )
        self.due = self._table.next_due
        if not len(rows):
            return []
        model, matrix, flagged, chosen = self._model, counting.matrix(rows), self._flagged, []
        verdicts, confidence = model.judge(matrix)
        # A verdict holds for the rest of its run, so that an attacker cannot talk itself out of one.
        for number, (run, verdict) in enumerate(zip(rows["run"].tolist(), verdicts.tolist(), strict=True)):
            if verdict:
                flagged[run] = confidence.item(number), matrix[number].copy()
            if run in flagged:
                flagged.move_to_end(run)
                chosen.append((number, *flagged[run]))
        while len(flagged) > _MOST_FLAGGED:
            flagged.popitem(last=False)
        return [
            Flagged(fields, certainty, partial(model.drivers, row, 1), self.site)
            for fields, (_, certainty, row) in zip(
                as_dicts(rows, np.array([each[0] for each in chosen])), chosen, strict=True
            )
        ]

    def warm_up(self) -> None:
        self._model.warm_up()
        self.count(np.zeros(0, EXCHANGE), NEVER)


class CountedActivity(Activity):
    """Packets and logs may each show all of an attack, so its counts are those of the view that saw most."""

    latest: Flagged
    totals: tuple[str, ...]
    """The fields of a row that only grow."""
    minimum: Minimum | None = None
    """Of the first total. Without one, a single request of a flagged run opens another incident."""

    def restart(self) -> None:
        super().restart()
        self._views: dict[int, Counter[str]] = {}
        self._runs: dict[int, dict[str, int]] = getattr(self, "_runs", {})  # so that nothing is counted twice

    def total(self, name: str) -> int:
        return max((view[name] for view in self._views.values()), default=0)

    @property
    def strength(self) -> int:
        return self.total(self.totals[0])

    @property
    def is_enough(self) -> bool:
        return not self.minimum or self.strength >= self.minimum.of(self.latest.site.minimums)

    def _count(self, seen: Observation) -> int:
        before, now = self._runs.pop(seen.about("run"), {}), {name: seen.about(name) for name in self.totals}
        self._runs[seen.about("run")] = now
        if len(self._runs) > _MOST_RUNS:
            del self._runs[next(iter(self._runs))]
        view = self._views.setdefault(seen.about("view"), Counter())
        view.update({name: total - before.get(name, 0) for name, total in now.items()})
        lasted = 0 if before else seen.about("last_asked") - seen.about("first_asked")
        return int(seen.about("last") - lasted)
