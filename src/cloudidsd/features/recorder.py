"""Reports to one row for each connection, at its end.

The KDD windows in a row are those of the connection's start. The others are those of its last news, which
is when a running detector would have judged it.
"""

import numpy as np

from cloudidsd.connections import records as r
from cloudidsd.decode.packets import PIECE
from cloudidsd.features import kdd
from cloudidsd.features.catalog import FEATURES
from cloudidsd.features.rows import KDD_WINDOWS, write_connection, write_context, write_kdd
from cloudidsd.features.snapshots import SUBJECT, Snapshots
from cloudidsd.features.views import Views, count_report, look_ahead, new_views
from cloudidsd.jit import Array, kernel


class Recorder:
    def __init__(self, max_connections: int) -> None:
        self.views = new_views()
        self._kept = np.zeros((max_connections, len(FEATURES)), np.float32)

    def take(self, reports: Array) -> Snapshots:
        subjects = np.zeros(len(reports), SUBJECT)
        features = np.empty((len(reports), len(FEATURES)), np.float32)
        count = _record(self.views, self._kept, reports, subjects, features)
        return Snapshots(subjects[:count], features[:count])


@kernel
def _record(views: Views, kept: Array, reports: Array, subjects: Array, features: Array) -> int:
    count = 0
    for number in range(len(reports)):
        look_ahead(views, reports, number)
        report = reports[number]
        if report.occasion == r.TICK:
            continue
        count_report(views, report)
        row, is_piece = kept[report.slot], report.marks & PIECE
        if report.occasion & r.FIRST:
            write_kdd(views, report, row)
            kdd.change_own_error(row[KDD_WINDOWS:], kdd.NO_ERROR if is_piece else kdd.error_of(report), -1)
        if report.occasion & r.NEWS:
            write_context(views, report, subjects[count], row)
        if report.occasion & r.FINAL and (report.wrong_fragments or not is_piece):
            final = features[count]
            for column in range(len(row)):
                final[column] = row[column]
            kdd.change_own_error(final[KDD_WINDOWS:], kdd.error_of(report), 1)
            write_connection(report, subjects[count], final)
            count += 1
    return count
