"""Data sets from files: KDD and NSL-KDD, labelled `extract` output, and manifests of captures."""

import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURES, Feature
from cloudidsd.jit import Array
from cloudidsd.model.scorer import ANOMALY, ATTACK, CLASSES, NORMAL
from cloudidsd.training import kdd
from cloudidsd.training.cells import CLASS_OF_LABEL, BadCellError, Vocabulary, fine_labels, numbers
from cloudidsd.training.dataset import UNLABELLED, Dataset, concatenate
from cloudidsd.training.tables import Row, Table, open_table, quote

KNOWN_FEATURES = {
    feature.name: feature for feature in (*FEATURES, *(Feature(n, "") for n in kdd.CONTENT_FEATURES))
}
_LABEL_COLUMNS = (
    "label", "labels", "class", "attack", "attack_type", "attack_class", "attack_category", "category",
    "kind", "outcome", "target",
)  # fmt: skip
_NOT_FEATURES = (
    "", "id", "index", "start", "src_ip", "src_port", "dest_ip", "dest_port", "proto", "difficulty",
    "difficulty_level", "level", "weight", "group",
)  # fmt: skip
_LEAST_NUMBERS = 10  # a line with this many numbers is data, not a title
_CHUNK_ROWS = 2_000
_log = logging.getLogger(__name__)


def read_datasets(paths: Iterable[str | Path], *, labelled: bool = True) -> Dataset:
    """These files' rows, with the features that they share. If `labelled`, each row needs a label."""
    datasets = [_read(Path(path), labelled) for path in paths]
    dataset = concatenate(datasets)
    if lost := [
        name
        for name in dict.fromkeys(n for d in datasets for n in d.features)
        if name not in dataset.features
    ]:
        if not dataset.features:
            raise InputError("the files have no feature in common")
        _log.warning("left out, since not every file has them: %s", ", ".join(lost))
    return dataset


def live_features(dataset: Dataset) -> Dataset:
    """Without the features that packets do not yield, which are named in the log."""
    live = {feature.name for feature in FEATURES}
    if dropped := [name for name in dataset.features if name not in live]:
        if len(dropped) == len(dataset.features):
            raise InputError("packets yield none of the data's features; use --features kdd")
        _log.info("left out, since packets do not yield them: %s", ", ".join(dropped))
    return dataset.select([name for name in dataset.features if name in live])


def _read(path: Path, labelled: bool) -> Dataset:
    with open_table(path, _is_header, _kdd_names) as table:
        if not _is_manifest(table.names):
            return _read_table(table, path.name, labelled)
    from cloudidsd.training.captures import read_captures

    return read_captures(path)


def _is_manifest(names: Sequence[str]) -> bool:
    return "file" in names and "label" in names and not any(name in KNOWN_FEATURES for name in names)


def _is_header(names: list[str]) -> bool:
    features = sum(name in KNOWN_FEATURES for name in names)
    labels = sum(name in _LABEL_COLUMNS for name in names)
    # A title may mention a feature or two, but most of a header's cells are names that we know.
    return _is_manifest(names) or (
        features > 0 and features + labels >= max(2, min(len(names) / 2, _LEAST_NUMBERS))
    )


def _kdd_names(cells: list[str]) -> Sequence[str]:
    """Names for a row that has no header: KDD's features, a label, and NSL-KDD's difficulty."""
    figures = [
        cell.strip() for cell in cells if cell.strip().replace(",", "", 1).replace(".", "", 1).isdigit()
    ]
    if len(figures) < _LEAST_NUMBERS or figures == [str(index) for index in range(len(figures))]:
        return ()  # the second is how pandas heads unnamed columns
    width = len(cells) - sum(1 for _ in itertools.takewhile(lambda cell: not cell.strip(), reversed(cells)))
    # A row with too few columns is refused later, by its number. Only a whole one can be without a label.
    unlabelled = width == len(kdd.COLUMNS) and cells[width - 1].strip()[-1].isdigit()
    return (
        kdd.COLUMNS
        if unlabelled
        else (*kdd.COLUMNS, "label", "difficulty")[: max(width, len(kdd.COLUMNS) + 1)]
    )


def _read_table(table: Table, source: str, labelled: bool) -> Dataset:
    features = [name for name in KNOWN_FEATURES if name in table.names]
    if set(features) == set(kdd.COLUMNS):
        features = list(kdd.COLUMNS)
    label_columns = [name for name in _LABEL_COLUMNS if name in table.names]
    if not features:
        raise InputError("none of its columns is a feature")
    if labelled and not label_columns:
        raise InputError("it has no column named label")
    vocabularies = {
        name: Vocabulary(KNOWN_FEATURES[name].values) for name in features if KNOWN_FEATURES[name].values
    }
    parsers: dict[str, Callable[[Sequence[str]], Array]] = {
        **{name: partial(numbers, whole=not KNOWN_FEATURES[name].decimals) for name in features},
        **vocabularies,
        **dict.fromkeys(label_columns, fine_labels),
        "weight": _weights,
        "group": lambda cells: np.array([cell.strip()[:100] for cell in cells]),
    }
    lines, columns = _parse(table, {name: parser for name, parser in parsers.items() if name in table.names})
    if unknown := [name for name in table.names if name not in parsers and name not in _NOT_FEATURES]:
        _log.warning(
            "%s: ignoring columns that are not features: %s", quote(source), ", ".join(map(quote, unknown))
        )
    for name, vocabulary in vocabularies.items():
        if new := vocabulary.values[len(KNOWN_FEATURES[name].values) :]:
            _log.info(
                "%s: values of %s that packets never yield: %s", quote(source), name, quote(", ".join(new))
            )
    labels, kinds = _merge_labels([columns[name] for name in label_columns], lines)
    if labelled and UNLABELLED in labels:
        raise InputError(f"row {lines[np.argmax(labels == UNLABELLED)]} has no label")
    if "weight" in columns and not columns["weight"].any():
        raise InputError("every weight is 0")
    return Dataset(
        np.column_stack([columns[name] for name in features]),
        tuple(features),
        {name: tuple(vocabulary.values) for name, vocabulary in vocabularies.items()},
        labels,
        kinds,
        columns.get("weight"),
        columns.get("group"),
        sources=(source,),
        credits=kdd.CREDITS if tuple(features) == kdd.COLUMNS else (),
    )


def _weights(cells: Sequence[str]) -> Array:
    weights = numbers(cells, whole=False).astype(float)
    if (weights < 0).any():
        raise BadCellError(cells, cells[int(np.argmax(weights < 0))], "is negative")
    return weights


def _parse(
    table: Table, parsers: dict[str, Callable[[Sequence[str]], Array]]
) -> tuple[Array, dict[str, Array]]:
    """Each row's line number, and the parsed columns."""
    if repeated := [name for name in parsers if table.names.count(name) > 1]:
        raise InputError(f"two columns are named {repeated[0]}")
    needed = 1 + max(map(table.names.index, parsers))
    lines: list[Array] = []
    chunks: dict[str, list[Array]] = {name: [] for name in parsers}
    while rows := list(itertools.islice(table.rows, _CHUNK_ROWS)):
        _check_widths(rows, needed, table.names)
        lines.append(np.array([line for line, _ in rows]))
        columns = list(zip(*(cells for _, cells in rows), strict=False))
        for name, parser in parsers.items():
            try:
                chunks[name].append(parser(columns[table.names.index(name)]))
            except BadCellError as error:
                raise InputError(f"row {rows[error.position][0]}, {name}: {error}") from None
    if not lines:
        raise InputError("it has a header but no rows")
    return np.concatenate(lines), {name: np.concatenate(chunks.pop(name)) for name in parsers}


def _check_widths(rows: list[Row], needed: int, names: list[str]) -> None:
    for line, cells in rows:
        if len(cells) == needed - 1 and names[needed - 1] in _LABEL_COLUMNS:
            cells.append(UNLABELLED)
        elif len(cells) < needed or any(map(str.strip, cells[len(names) :])):
            raise InputError(f"row {line} has {len(cells)} columns, not {len(names)}")


def _merge_labels(columns: list[Array], lines: Array) -> tuple[Array, Array]:
    """Each row's class and finest label, from columns that may each tell part of it."""
    labels = kinds = np.full(len(lines), UNLABELLED)
    detail = np.zeros(len(lines), int)
    for column in columns:
        found, position = np.unique(column, return_inverse=True)
        # Files with two classes call every attack an anomaly.
        if set(found) <= {NORMAL, ANOMALY, UNLABELLED}:
            found = np.where(found == ANOMALY, ATTACK, found)
        classes = np.array([CLASS_OF_LABEL[label] for label in found])[position]
        clash = (classes != UNLABELLED) & (labels != UNLABELLED) & ((classes == NORMAL) != (labels == NORMAL))
        if clash.any():
            raise InputError(f"row {lines[clash.argmax()]} is labelled both normal and an attack")
        fineness = np.select([found == UNLABELLED, found == ATTACK, np.isin(found, CLASSES)], [0, 1, 2], 3)[
            position
        ]
        finer = fineness > detail
        labels, kinds = np.where(finer, classes, labels), np.where(finer, found[position], kinds)
        detail = np.maximum(detail, fineness)
    return labels, kinds
