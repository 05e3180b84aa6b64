"""Data sets from files: KDD and NSL-KDD, labelled `extract` output, and manifests of captures."""

import itertools
import logging
import math
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import call, itemgetter
from pathlib import Path

import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURES
from cloudidsd.jit import Array
from cloudidsd.model.scorer import ANOMALY, ATTACK, CLASSES, NORMAL
from cloudidsd.training import cells, kdd
from cloudidsd.training.cells import CLASS_OF_LABEL, LABELS, BadCellError, Vocabulary
from cloudidsd.training.dataset import UNLABELLED, Dataset, concatenate
from cloudidsd.training.tables import Rows, open_table, quote

KNOWN_FEATURES = {feature.name: feature for feature in FEATURES}
_LABEL_COLUMNS = (
    "label", "labels", "class", "attack", "attack_type", "attack_class", "attack_category", "category",
    "kind", "outcome", "target",
)  # fmt: skip
_NOT_FEATURES = (
    "", "id", "index", "start", "src_ip", "src_port", "dest_ip", "dest_port", "proto", "difficulty",
    "difficulty_level", "level", "weight", "group",
)  # fmt: skip
_LEAST_NUMBERS = 10  # a line with this many numbers is data, not a title
_FIGURE = re.compile(r"[.,]?\d[\d.,]*")
_THREE_DECIMALS = re.compile(r"\.\d{3}")
_Parser = Callable[[str], float]
_log = logging.getLogger(__name__)


def read_datasets(paths: Iterable[str | Path], *, labelled: bool = True) -> Dataset:
    """These files' rows, with the features that they share. If `labelled`, each row needs a label."""
    datasets = [_read(Path(path), labelled) for path in paths]
    dataset = concatenate(datasets)
    every = dict.fromkeys(name for each in datasets for name in each.features)
    if lost := [name for name in every if name not in dataset.features]:
        if not dataset.features:
            raise InputError("the files have no feature in common")
        _log.warning("left out, since not every file has them: %s", ", ".join(lost))
    return dataset


def live_features(dataset: Dataset) -> Dataset:
    """Without the columns that packets do not yield. What `read_datasets` returns has none."""
    return dataset.select([name for name in dataset.features if name in KNOWN_FEATURES])


def kdd_features(dataset: Dataset) -> Dataset:
    if not (names := [name for name in kdd.COLUMNS if name in dataset.features]):
        raise InputError("the data has none of KDD's features")
    return dataset.select(names)


def _read(path: Path, labelled: bool) -> Dataset:
    with open_table(path, _column_names) as (names, rows):
        if not _is_manifest(names):
            return _read_table(names, rows, path.name, labelled)
    from cloudidsd.training.captures import read_captures

    return read_captures(path)


def _is_manifest(names: Sequence[str]) -> bool:
    return "file" in names and "label" in names and not any(name in KNOWN_FEATURES for name in names)


def _column_names(line: list[str]) -> Sequence[str]:
    """A header's own, or for a row of data: KDD's features, a label, and NSL-KDD's difficulty."""
    features = sum(name in KNOWN_FEATURES for name in line)
    known = features + sum(name in _LABEL_COLUMNS for name in line)
    # A title may mention a feature or two, but most of a header's cells are names that we know.
    if _is_manifest(line) or (features and known >= max(2, min(len(line) / 2, _LEAST_NUMBERS))):
        return line
    figures = list(filter(_FIGURE.fullmatch, line))
    if len(figures) < _LEAST_NUMBERS or figures == [str(index) for index in range(len(figures))]:
        return ()  # the second is how pandas heads unnamed columns
    width = max(place for place, cell in enumerate(line, 1) if cell)
    # A row with too few columns is refused later, by its number. Only a whole one can be without a label.
    if width == len(kdd.COLUMNS) and line[width - 1][-1].isdigit():
        return kdd.COLUMNS
    return (*kdd.COLUMNS, "label", "difficulty")[: max(width, len(kdd.COLUMNS) + 1)]


def _read_table(names: list[str], rows: Rows, source: str, labelled: bool) -> Dataset:
    features = [name for name in KNOWN_FEATURES if name in names]
    if set(features) == set(kdd.COLUMNS):
        features = list(kdd.COLUMNS)
    label_columns = [name for name in _LABEL_COLUMNS if name in names]
    if not features:
        raise InputError("none of its columns is a feature")
    if labelled and not label_columns:
        raise InputError("it has no column named label")
    if not (first := next(rows, None)):
        raise InputError("it has a header but no rows")
    vocabularies = {name: Vocabulary(known) for name in features if (known := KNOWN_FEATURES[name].values)}
    counts = [name for name in features if not KNOWN_FEATURES[name].decimals]
    if any(name in counts and cell == "0.000" for name, cell in zip(names, first[1], strict=False)):
        counts = []  # every number is written with three decimals, so 1.000 is one
    groups: dict[str, int] = {}
    parsers: dict[str, _Parser] = {
        **{name: cells.count if name in counts else cells.number for name in features},
        **{name: vocabulary.code for name, vocabulary in vocabularies.items()},
        **dict.fromkeys(label_columns, cells.label_code),
        "weight": cells.weight,
        "group": lambda cell: groups.setdefault(cell.strip()[:100], len(groups)),
    }
    parsers = {name: parser for name, parser in parsers.items() if name in names}
    lines, values = _parse(names, itertools.chain([first], rows), parsers)
    columns = dict(zip(parsers, values.T, strict=True))
    if unknown := ", ".join(quote(name) for name in names if name not in (*parsers, *_NOT_FEATURES)):
        _log.warning("%s: ignoring columns that are not features: %s", quote(source), unknown)
    for name, vocabulary in vocabularies.items():
        if new := ", ".join(vocabulary.values[len(KNOWN_FEATURES[name].values) :]):
            _log.info("%s: values of %s that packets never yield: %s", quote(source), name, quote(new))
    finest = _finest_labels([columns[name].astype(int) for name in label_columns], lines)
    if labelled and not finest.all():
        raise InputError(f"row {lines[int(finest.argmin())]} has no label")
    if "weight" in columns and not columns["weight"].any():
        raise InputError("every weight is 0")
    return Dataset(
        values[:, : len(features)],
        tuple(features),
        {name: tuple(vocabulary.values) for name, vocabulary in vocabularies.items()},
        np.array(list(CLASS_OF_LABEL.values()))[finest],
        np.array(LABELS)[finest],
        columns["weight"].astype(float) if "weight" in columns else None,
        np.array(list(groups))[columns["group"].astype(int)] if groups else None,
        sources=(source,),
        credits=kdd.CREDITS if tuple(features) == kdd.COLUMNS else (),
    )


def _parse(names: list[str], rows: Rows, parsers: dict[str, _Parser]) -> tuple[Sequence[int], Array]:
    """Each row's line number, and a matrix with a column for each parser."""
    if repeated := [name for name in parsers if names.count(name) > 1]:
        raise InputError(f"two columns are named {repeated[0]}")
    places = [names.index(name) for name in parsers]
    needed = max(places) + 1
    careful = [lru_cache(1024)(parser) for parser in parsers.values()]
    # Most rows hold only plain numbers, which `float` reads several times faster.
    numeric = (cells.count, cells.number)
    quick = [float if parser.__wrapped__ in numeric else parser for parser in careful]
    is_count = [parser is cells.count for parser in parsers.values()]
    pick = itemgetter(*places, 0)  # a tuple, even for one column
    lines, values = array("l"), array("f")
    for line, row in rows:
        if len(row) == needed - 1 and names[needed - 1] in _LABEL_COLUMNS:
            row.append(UNLABELLED)
        elif len(row) < needed or any(map(str.strip, row[len(names) :])):
            raise InputError(f"row {line} has {len(row)} columns, not {len(names)}")
        chosen = pick(row)
        try:
            parsed = list(map(call, quick, chosen))
            counts = " ".join(itertools.compress(chosen, is_count))
            is_plain = math.hypot(*parsed) < cells.LARGEST and not _THREE_DECIMALS.search(counts)
        except (ValueError, BadCellError):
            is_plain = False
        try:
            values.extend(array("f", parsed) if is_plain else map(call, careful, chosen))
        except BadCellError as error:
            raise InputError(f"row {line}, {names[places[len(values) % len(places)]]}: {error}") from None
        lines.append(line)
    return lines, np.frombuffer(values, np.float32).reshape(len(lines), -1)


def _finest_labels(columns: list[Array], lines: Sequence[int]) -> Array:
    """Each row's position in LABELS, from columns that may each tell part of its label."""
    normal, attack, anomaly = map(LABELS.index, (NORMAL, ATTACK, ANOMALY))
    detail = np.array([0, *(1 if name == ATTACK else 2 if name in CLASSES else 3 for name in LABELS[1:])])
    finest = np.zeros(len(lines), int)
    for codes in columns:
        if np.isin(codes, [0, normal, anomaly]).all():  # files with two classes call every attack an anomaly
            codes[codes == anomaly] = attack
        if (clash := (codes * finest > 0) & ((codes == normal) != (finest == normal))).any():
            raise InputError(f"row {lines[clash.argmax()]} is labelled both normal and an attack")
        finest = np.where(detail[codes] > detail[finest], codes, finest)
    return finest
