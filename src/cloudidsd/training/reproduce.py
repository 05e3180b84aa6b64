"""Runs the papers' experiments over several seeds."""

import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from joblib import Parallel, delayed, parallel_config

from cloudidsd.errors import InputError
from cloudidsd.training import kdd, papers
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.progress import advance, listening
from cloudidsd.training.readers import read_datasets

_CUP, _TRAIN, _TEST = "kddcup.data_10_percent", "KDDTrain+", "KDDTest+"
_ENDINGS = ("", "_corrected", ".txt", ".csv")
_log = logging.getLogger(__name__)


class Study(NamedTuple):
    run: Callable[..., Iterator[papers.Figure]]
    files: tuple[str, ...]


STUDIES = {
    "lvq-pca": Study(papers.lvq_and_pca, (_TEST,)),
    "kmeans-elm": Study(papers.kmeans_and_elm, (_CUP,)),
    "alo-nb": Study(papers.alo_and_bayes, (_CUP,)),
    "hybrid": Study(papers.unknown_attacks, (_TRAIN, _TEST)),
}


class Cell(msgspec.Struct, frozen=True):
    mean: float
    spread: float
    """The standard deviation over seeds."""
    published: float | None


Tables = dict[str, dict[str, dict[str, Cell]]]
"""By table, row and column."""


def reproduce(folder: Path, only: Sequence[str] = (), seeds: int = 5, jobs: int = -1) -> Tables:
    """Without `only`, every study whose files are in the folder."""
    if unknown := [name for name in only if name not in STUDIES]:
        raise InputError(f"there is no study {unknown[0]!r}; choose from {', '.join(STUDIES)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = {stem: path for stem in (_CUP, _TRAIN, _TEST) if (path := _find(folder, stem))}
    wanted = {name: STUDIES[name] for name in only or STUDIES}
    studies = {name: study for name, study in wanted.items() if set(study.files) <= set(paths)}
    if len(studies) < len(wanted):
        missing = ", ".join(sorted({stem for study in wanted.values() for stem in study.files} - set(paths)))
        if only or not studies:
            raise InputError(f"{folder} lacks {missing}; docs/papers.md says where to get the data")
        left_out = ", ".join(name for name in wanted if name not in studies)
        _log.warning("%s lacks %s, so these are left out: %s", folder, missing, left_out)

    read = functools.cache(lambda stem: _read(paths[stem]))
    runs = [
        delayed(_run)(study, seed, *map(read, study.files))
        for study in studies.values()
        for seed in range(seeds)
    ]
    found = defaultdict(list)
    advance("Running experiments", 0, len(runs))
    with parallel_config("loky", inner_max_num_threads=1):
        for done, figures in enumerate(Parallel(jobs, return_as="generator")(runs), 1):
            advance("Running experiments", done, len(runs))
            for figure in figures:
                found[figure.table, figure.row, figure.column, figure.published].append(figure.value)
    tables: Tables = {}
    for (table, row, column, published), values in found.items():
        spread = float(np.std(values, ddof=1)) if seeds > 1 else 0.0
        tables.setdefault(table, {}).setdefault(row, {})[column] = Cell(
            float(np.mean(values)), spread, published
        )
    return tables


def _run(study: Study, seed: int, *datasets: Dataset) -> list[papers.Figure]:
    with listening(None):
        return list(study.run(seed, *datasets))


def _find(folder: Path, stem: str) -> Path | None:
    names = [f"{stem}{ending}{packed}".lower() for ending in _ENDINGS for packed in ("", ".gz")]
    files = [path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)) if path.is_file()]
    return next((path for name in names for path in files if path.name.lower() == name), None)


def _read(path: Path) -> Dataset:
    dataset = read_datasets([path])
    if dataset.features != kdd.COLUMNS or "neptune" not in dataset.kinds:
        raise InputError(f"{path}: the experiments need all 41 features, and attacks by name")
    return dataset
