"""What must hold of the pipeline whatever it is fed."""

import json

import numpy as np

from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.decoder import Decoder
from cloudidsd.incidents.incident import Change
from cloudidsd.pipeline import Pipeline
from cloudidsd.views.eve import eve_line
from tests.hostile.mutation import WIDTH, apart
from tests.traffic import default_bundle


def check_decoding(batches):
    """No byte outside a frame is read, and evidence would be taken from within it."""
    # As a length, only the middle one is both valid and small enough to change anything.
    decoders = {filling: Decoder(EVERYWHERE) for filling in (0x00, 0x09, 0xFF)}
    for frames in batches:
        first, *others = (
            np.concatenate([packets.copy() for packets in decoder.decode(apart(frames, filling))])
            for filling, decoder in decoders.items()
        )
        assert all(np.array_equal(first, other) for other in others)
        assert (first["payload"] >= 0).all() and (first["header_length"] >= 0).all()
        kept = first[first["header_length"] > 0]
        number, at = np.divmod(kept["header_at"], WIDTH)
        assert (at + kept["header_length"] <= frames.index["captured"][number]).all()


def check_pipeline(batches, record=lambda findings: None, **options):
    """Every frame is counted, every feature is a number, and every incident opens once and closes once."""
    pipeline, fed, still_open = Pipeline(default_bundle(), keep_evidence=True, **options), 0, set()

    def check(findings):
        record(findings)
        for verdicts in findings.verdicts:
            assert np.isfinite(verdicts.snapshots.features).all() and verdicts.snapshots.features.min() >= 0
        for update in findings.updates:
            incident = update.incident
            if update.change == Change.GREW and incident.state == "closed":  # it has joined a story
                assert incident.id not in still_open, update
                continue
            assert (incident.id in still_open) == (update.change != Change.OPENED), update
            (still_open.remove if update.change == Change.CLOSED else still_open.add)(incident.id)
            assert 0 <= incident.first_seen <= incident.last_seen, update
            assert json.loads(eve_line(incident))["src_ip"] == incident.attacker

    for frames in batches:
        check(pipeline.feed(frames))
        fed += len(frames.index)
    check(pipeline.finish())
    statistics = pipeline.statistics()
    assert (statistics.packets, still_open) == (fed, set())
    assert not any(statistics.open_incidents.values())
    return statistics
