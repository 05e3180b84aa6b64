"""The hosts' habits on disk, and the findings that the operator has marked false."""

import logging
import time
from ipaddress import ip_address

import msgspec

from cloudidsd.behaviour.habits import Habits
from cloudidsd.detect.registry import KINDS
from cloudidsd.errors import InputError
from cloudidsd.incidents.kind import COMPROMISE
from cloudidsd.incidents.site import Excuses, excuse_for
from cloudidsd.storage.database import CorruptError
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.layout import StateDirectory

log = logging.getLogger(__name__)


class _Header(msgspec.Struct):
    format: int


def read_habits(state: StateDirectory) -> Habits:
    try:
        content = state.habits.read_bytes()
    except FileNotFoundError:
        return Habits()
    except OSError as error:
        raise InputError(f"cannot read {state.habits}: {error.strerror}") from None
    try:
        if (stored := msgspec.json.decode(content, type=_Header).format) <= Habits().format:
            habits = msgspec.json.decode(content, type=Habits)
            list(map(ip_address, habits.hosts))
            return habits
    except ValueError:
        raise CorruptError(f"{state.habits}: is damaged") from None
    raise InputError(f"{state.habits} has format {stored}, from a later cloudidsd; upgrade, or delete it")


def take_over_habits(state: StateDirectory) -> Habits:
    """For the directory's writer. A damaged file is set aside, and learning begins again."""
    try:
        return read_habits(state)
    except CorruptError:
        aside = state.habits.with_name(f"{state.habits.name}.corrupt-{time.time_ns()}")
        log.error("%s is damaged; set aside as %s", state.habits, aside.name)
        try:
            state.habits.rename(aside)
        except OSError as error:
            log.error("it cannot be renamed: %s", error.strerror)
        return Habits()


def read_excuses(central_log: CentralLog) -> Excuses:
    """A break-in is kept under its id, because the same guessing is to be reported again."""
    kinds = [name for name, kind in KINDS.items() if kind.category in (COMPROMISE, "r2l")]
    return {
        (each.kind, each.id) if each.got_in else excuse_for(each): each
        for each, *_ in central_log.marked_false(kinds)
        if each.got_in or KINDS[each.kind].category == COMPROMISE
    }
