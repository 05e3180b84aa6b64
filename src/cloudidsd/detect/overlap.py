"""Telling one attack from two. A fast scan can look like a flood, and a full server like failed logins."""

from collections.abc import Mapping
from enum import Enum, auto

from cloudidsd.detect.case import Case
from cloudidsd.detect.clue import Address, Clue
from cloudidsd.detect.floods import Flood
from cloudidsd.detect.scans import Scan
from cloudidsd.detect.vectors import kind_of
from cloudidsd.units import SECOND

Key = tuple[str, Address | None]
"""A category and the party that its evidence gathers by. None is the category's crowd."""
Cases = Mapping[Key, Case]

_SAME_TRAFFIC = 10 * SECOND


class Overlap(Enum):
    NONE = auto()
    TOLD = auto()
    """An open incident of another category tells of this already."""
    WAS_A_FLOOD = auto()
    """The source's young scan has proved to be this flood."""


def overlap(cases: Cases, clue: Clue, category: str) -> Overlap:
    """How a flagged snapshot stands to the open incidents of other categories."""
    if category == "dos":
        return _of_flood(cases, clue)
    if category == "anomaly":
        keys: list[Key] = [("dos", clue.dst), ("probe", clue.src), ("r2l", clue.src)]
        return _told_if(any(key in cases for key in keys))
    flood = _raging(cases, ("dos", clue.dst), clue)
    return _told_if(category in ("probe", "r2l") and isinstance(flood, Flood) and flood.accounts_for(clue))


def is_another_flood(cases: Cases, clue: Clue) -> bool:
    """Whether the target's open flood has paused, and this is no further pulse of it."""
    key = ("dos", clue.dst)
    flood = cases.get(key)
    return isinstance(flood, Flood) and not (_raging(cases, key, clue) or flood.is_resumed_by(clue))


def _of_flood(cases: Cases, clue: Clue) -> Overlap:
    if ("dos", clue.dst) in cases or kind_of(clue) == "malformed":
        return Overlap.NONE
    if clue.is_session:
        return _told_if(clue["turned_away"] and _raging(cases, ("r2l", clue.src), clue))
    if clue["stray"]:  # late answers to a scanner
        key = ("probe", clue.dst)
        return _told_if(
            key in cases and (clue.src in cases[key].targets.weights or _raging(cases, key, clue))
        )
    scan = _raging(cases, ("probe", clue.src), clue)
    if not (isinstance(scan, Scan) and clue.is_probe and clue.dominates_target):
        return Overlap.NONE
    if clue["fragments"] or not scan.doubt():
        return Overlap.TOLD
    return Overlap.WAS_A_FLOOD if scan.is_young else Overlap.NONE


def _told_if(condition: object) -> Overlap:
    return Overlap.TOLD if condition else Overlap.NONE


def _raging(cases: Cases, key: Key, clue: Clue) -> Case | None:
    case = cases.get(key)
    return case if case and clue.clock - case.active_at < _SAME_TRAFFIC else None
