"""Columns of text as numbers, categories and labels."""

import re
from collections.abc import Sequence

import numpy as np

from cloudidsd.detect.kinds import CATEGORIES, KINDS
from cloudidsd.jit import Array
from cloudidsd.model.bundle import MAX_CATEGORIES
from cloudidsd.model.scorer import ATTACK, NORMAL
from cloudidsd.training.dataset import UNLABELLED
from cloudidsd.training.kdd import CATEGORY_OF_ATTACK
from cloudidsd.training.tables import plain_name, quote

CLASS_OF_LABEL = {
    UNLABELLED: UNLABELLED,
    NORMAL: NORMAL,
    ATTACK: ATTACK,
    **{category: category for category in CATEGORIES},
    **{name: kind.category for name, kind in KINDS.items()},
    **CATEGORY_OF_ATTACK,
}
_SYNONYMS = {"benign": NORMAL, "harmless": NORMAL, "malicious": ATTACK, "?": UNLABELLED}
_TRUTHS = {"true": "1", "false": "0"}
_ONE_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*")


class BadCellError(Exception):
    def __init__(self, cells: Sequence[str], cell: str, cause: str) -> None:
        super().__init__(f"{quote(cell)} {cause}" if cell.strip() else "the cell is empty")
        self.position = cells.index(cell)


def numbers(cells: Sequence[str], *, whole: bool) -> Array:
    """`whole` says that the column counts something, so that 1.234 may have been meant as 1234."""
    with np.errstate(over="ignore"):
        try:
            values = np.array(cells, np.float32)
            if np.isfinite(values).all() and not (whole and (values % 1).any()):
                return values
        except ValueError:
            pass
        meanings = {cell: _number(cells, cell, whole) for cell in dict.fromkeys(cells)}
    return np.array([meanings[cell] for cell in cells], np.float32)


def _number(cells: Sequence[str], cell: str, whole: bool) -> np.float32:
    text = _TRUTHS.get(cell.strip().lower(), cell.strip())
    if whole and _ONE_MARK.fullmatch(text):
        raise BadCellError(cells, cell, "may hold decimals or thousands; save numbers without separators")
    if whole and _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    try:
        value = np.float32(
            float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        )
    except ValueError:
        raise BadCellError(cells, cell, "is not a number") from None
    if not np.isfinite(value):
        raise BadCellError(cells, cell, "is not a finite number within 32-bit range")
    return value


class Vocabulary:
    """A categorical feature's values, in any letter case. New ones are added; past the limit they are -1."""

    def __init__(self, known: Sequence[str]) -> None:
        self.values = list(known)
        self._codes = {plain_name(value): code for code, value in enumerate(known)}

    def __call__(self, cells: Sequence[str]) -> Array:
        codes = {cell: self._code(cells, cell) for cell in dict.fromkeys(cells)}
        return np.fromiter(map(codes.__getitem__, cells), np.float32, len(cells))

    def _code(self, cells: Sequence[str], cell: str) -> int:
        name = _unwrapped(cell)
        if not name or name.replace(".", "").isdigit():
            raise BadCellError(
                cells, cell, f"is a number, but this column needs names such as {self.values[0]}"
            )
        if name not in self._codes and len(self.values) < MAX_CATEGORIES:
            self._codes[name] = len(self.values)
            self.values.append(name)
        return self._codes.get(name, -1)


def fine_labels(cells: Sequence[str]) -> Array:
    """Keys of CLASS_OF_LABEL."""
    meanings = {}
    for cell in dict.fromkeys(cells):
        name = _unwrapped(cell)
        meanings[cell] = _SYNONYMS.get(name, name)
        if meanings[cell] not in CLASS_OF_LABEL:
            choices = f"normal, attack, {', '.join(CATEGORIES)}, a kind such as syn_flood, or a KDD attack"
            raise BadCellError(cells, cell, f"is not a label; use {choices}")
    return np.array([meanings[cell] for cell in cells])


def _unwrapped(cell: str) -> str:
    # scikit-learn's copy of KDD holds bytes, which pandas writes as b'tcp'.
    return plain_name(cell.strip().removeprefix("b'")).removesuffix(".")
