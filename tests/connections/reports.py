import numpy as np

from cloudidsd.connections.reports import REPORT, TICK
from cloudidsd.connections.tracker import Tracker
from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.decoder import Decoder
from cloudidsd.decode.packets import PACKET


def reports_of(batches, tracker=None, *, finish=True):
    """Everything that the table reports of these frames, without its ticks."""
    decoder, tracker, parts = Decoder(EVERYWHERE), tracker or Tracker(every_end=True), [np.zeros(0, REPORT)]
    for frames in batches:
        for packets in decoder.decode(frames):
            parts += [reports.copy() for reports in tracker.track(packets)]
    parts += [reports.copy() for reports in tracker.track(np.zeros(0, PACKET), is_last=finish)]
    reports = np.concatenate(parts, dtype=REPORT)
    return reports[reports["occasion"] != TICK]
