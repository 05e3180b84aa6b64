"""A diary through the pipeline."""

from collections.abc import Iterator

import numpy as np

from cloudidsd.incidents.findings import Findings
from cloudidsd.incidents.incident import Incident
from cloudidsd.model.bundle import load_bundle
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import HOUR
from lab.hosts.diary import SITE, Diary


def feed(diary: Diary, pipeline: Pipeline, step: int = 6 * HOUR) -> Iterator[Findings]:
    streams = diary.rows()
    times = np.concatenate([rows["time"] for rows in streams])
    ends = np.arange(times.min(), times.max() + 1, step)[1:]
    for parts in zip(*(np.split(rows, rows["time"].searchsorted(ends)) for rows in streams), strict=True):
        yield pipeline.feed_logged(*parts)
    yield pipeline.finish()


def incidents_of(diary: Diary, pipeline: Pipeline | None = None, step: int = 6 * HOUR) -> list[Incident]:
    """In their final state."""
    findings = feed(diary, pipeline or Pipeline(load_bundle(), SITE), step)
    return list(
        {update.incident.id: update.incident for each in findings for update in each.updates}.values()
    )
