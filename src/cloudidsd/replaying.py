"""Captures and Zeek's logs through the pipeline."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from cloudidsd.capture.frames import Frames
from cloudidsd.incidents.findings import Findings, Statistics
from cloudidsd.incidents.incident import Incident
from cloudidsd.incidents.site import Site
from cloudidsd.incidents.stories.wording import beginning
from cloudidsd.jit import Array
from cloudidsd.model.bundle import Bundle
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import DAY

Batch = Frames | tuple[Array, Array]
"""Packets, or the connection records and exchanges of logs."""


@dataclass(frozen=True, slots=True)
class Replay:
    incidents: list[Incident]
    """In their final state, in the order in which they began."""
    statistics: Statistics


def replay_frames(
    batches: Iterable[Batch],
    bundle: Bundle,
    site: Site | None = None,
    state_dir: Path | None = None,
    *,
    history: bool = True,
) -> Replay:
    """With `state_dir`, everything is also stored there, as the daemon would."""
    incidents: dict[str, Incident] = {}
    statistics = replay_into(
        lambda incident: incidents.update({incident.id: incident}),
        batches,
        bundle,
        site,
        state_dir,
        history=history,
    )
    return Replay(sorted(incidents.values(), key=beginning), statistics)


def replay_into(
    keep: Callable[[Incident], None],
    batches: Iterable[Batch],
    bundle: Bundle,
    site: Site | None,
    state_dir: Path | None,
    *,
    history: bool,
) -> Statistics:
    """`keep` gets each incident whenever it changes. Even a closed one does, when it joins a story."""
    with contextlib.ExitStack() as stack:
        record: Callable[[Findings], None] | None = None
        if state_dir is None:
            pipeline = Pipeline(bundle, site)
        else:
            from cloudidsd.recording.recorder import Recorder
            from cloudidsd.storage.settings import StorageSettings

            recorder = stack.enter_context(Recorder(state_dir, StorageSettings(history=history), live=False))
            record, site = recorder.record, replace(site or Site(), excused=recorder.upkeep.excused)
            pipeline = Pipeline(
                bundle, site, keep_evidence=True, habits=recorder.habits, store_habits_every=DAY
            )

        def take(findings: Findings) -> None:
            for update in findings.updates:
                keep(update.incident)
            if record:
                record(findings)

        try:
            for batch in batches:
                for findings in _feed(pipeline, batch):
                    take(findings)
        finally:
            # Also after Ctrl-C or a bad file, so that what was found is stored whole.
            for findings in pipeline.finish_in_parts():
                take(findings)
    return pipeline.statistics()


def _feed(pipeline: Pipeline, batch: Batch) -> Iterable[Findings]:
    return pipeline.feed_in_parts(batch) if isinstance(batch, Frames) else [pipeline.feed_logged(*batch)]
