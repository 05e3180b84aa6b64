"""Cells of text as numbers, categories and labels."""

import re
from collections.abc import Sequence

from cloudidsd.detect.registry import CATEGORIES, KINDS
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
LABELS = tuple(CLASS_OF_LABEL)
"""Position 0 is for no label."""
LARGEST = 3.4e38
_SYNONYMS = {"benign": NORMAL, "harmless": NORMAL, "malicious": ATTACK, "?": UNLABELLED}
_TRUTHS = {"true": "1", "false": "0"}
_ONE_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*")


class BadCellError(Exception):
    def __init__(self, cell: str, cause: str) -> None:
        super().__init__(f"{quote(cell)} {cause}" if cell.strip() else "the cell is empty")


def number(cell: str) -> float:
    text = _TRUTHS.get(text := cell.strip().lower(), text).replace(",", ".")
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise BadCellError(cell, "is not a number") from None
    if not abs(value) <= LARGEST:
        raise BadCellError(cell, "is not a finite number within 32-bit range")
    return value


def count(cell: str) -> float:
    """A number in a column that counts something, where 1.234 may have been meant as 1234."""
    if _ONE_MARK.fullmatch(text := cell.strip()):
        raise BadCellError(cell, "may hold decimals or thousands; save numbers without separators")
    return number(re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else cell)


def weight(cell: str) -> float:
    if (value := number(cell)) < 0:
        raise BadCellError(cell, "is negative")
    return value


class Vocabulary:
    """A categorical feature's values, in any letter case. New ones are added; past the limit they are -1."""

    def __init__(self, known: Sequence[str]) -> None:
        self.values = list(known)
        self._codes = {plain_name(value): code for code, value in enumerate(known)}

    def code(self, cell: str) -> int:
        name = _unwrapped(cell)
        if not name or name.replace(".", "").isdigit():
            raise BadCellError(cell, f"is a number, but this column needs names such as {self.values[0]}")
        if name not in self._codes and len(self.values) < MAX_CATEGORIES:
            self._codes[name] = len(self.values)
            self.values.append(name)
        return self._codes.get(name, -1)


def label_code(cell: str) -> int:
    """A position in LABELS."""
    if (name := _SYNONYMS.get(name := _unwrapped(cell), name)) not in LABELS:
        choices = f"normal, attack, {', '.join(CATEGORIES)}, a kind such as syn_flood, or a KDD attack"
        raise BadCellError(cell, f"is not a label; use {choices}")
    return LABELS.index(name)


def _unwrapped(cell: str) -> str:
    # scikit-learn's copy of KDD holds bytes, which pandas writes as b'tcp'.
    return plain_name(cell.strip().removeprefix("b'")).removesuffix(".")
