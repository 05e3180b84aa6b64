"""The features of each connection record that ends a connection.

The KDD windows in a row are those of the connection's start. The others are those of its last news, which
is when a running detector would have judged it.
"""

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.connections.records import has_record
from cloudidsd.decode.packets import PIECE
from cloudidsd.features import kdd
from cloudidsd.features.catalog import FEATURES, KDD_FEATURES
from cloudidsd.features.rows import KDD_WINDOWS, write_connection, write_context, write_kdd
from cloudidsd.features.snapshots import SUBJECT, Snapshots
from cloudidsd.features.views import Views, count_report, look_ahead, new_views
from cloudidsd.jit import Array, kernel
from cloudidsd.tables import prefetch

_KDD_COLUMNS = len(KDD_FEATURES)
_COLUMNS_KEPT = {"csv": len(FEATURES), "kdd": _KDD_COLUMNS, "kdd41": _KDD_COLUMNS, "zeek": 0}
_ROWS_AHEAD, _COLUMNS_IN_A_CACHE_LINE = 4, 16


class ConnectionFeatures:
    def __init__(self, max_connections: int, layout: str = "csv") -> None:
        """Windows that this format of `extract` does not show are not kept, and their columns are 0."""
        self.views = new_views()
        self._kept = np.zeros((max_connections, _COLUMNS_KEPT[layout]), np.float32)

    def take(self, reports: Array, records: Array) -> Snapshots:
        """`records` are the final ones of these reports."""
        features = np.zeros((len(records), len(FEATURES)), np.float32)
        if self._kept.shape[1]:
            _describe(self.views, self._kept, reports, np.zeros(1, SUBJECT), features)
        return Snapshots(records, features)


@kernel
def _describe(views: Views, kept: Array, reports: Array, scratch: Array, features: Array) -> None:
    count, columns = 0, kept.shape[1]
    has_context = columns > _KDD_COLUMNS
    for number in range(len(reports)):
        coming = kept[reports[min(number + _ROWS_AHEAD, len(reports) - 1)].slot]
        for column in range(0, columns, _COLUMNS_IN_A_CACHE_LINE):
            prefetch(coming, column)
        if has_context:
            look_ahead(views, reports, number)
        report = reports[number]
        if report.occasion == r.TICK:
            continue
        row, is_piece = kept[report.slot], report.marks & PIECE
        if has_context:
            count_report(views, report)
        elif not is_piece:
            kdd.count_kdd(views.kdd, views.state[0].seed, report)
        if report.occasion & r.FIRST:
            write_kdd(views, report, row)
            kdd.change_own_error(row[KDD_WINDOWS:], kdd.NO_ERROR if is_piece else kdd.error_of(report), -1)
        if has_context and report.occasion & r.NEWS:
            write_context(views, report, scratch[0], row)
        if has_record(report, r.FINAL):
            final = features[count]
            for column in range(columns):
                final[column] = row[column]
            kdd.change_own_error(final[KDD_WINDOWS:], kdd.error_of(report), 1)
            write_connection(report, final)
            count += 1
