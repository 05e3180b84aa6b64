"""Refused logins, counted for one source, and for a network or a crowd of sources."""

from collections import OrderedDict
from dataclasses import dataclass, field

from cloudidsd.incidents.party import Address
from cloudidsd.units import HOUR, NEVER, SECOND

MEMORY = 4 * HOUR
_REMEMBERED = 8  # of one source's accounts, credentials and targets
_MOST_MEMBERS = 1024
_PERSONS_TRIES = 5 / 3  # somebody who has forgotten a password runs ssh three times, with three tries each
_SEVERAL_ACCOUNTS = 3
_TRIES_OF_A_PROGRAM = 2  # in one connection, such as by password and then by keyboard-interactive
_LEAST_SHARE = 0.25


def _with(known: tuple[int, ...], digest: int) -> tuple[int, ...]:
    return known if not digest or digest in known or len(known) == _REMEMBERED else (*known, digest)


@dataclass(slots=True)
class Count:
    first_time: int
    last_clock: int = NEVER
    failures: int = 0
    connections: int = 0
    told: int = 0
    is_guessing: bool = False
    may_be_stale: bool = False
    """It may be one of the site's own programs, whose password was changed."""

    def news(self) -> int:
        """The failures since this was last asked."""
        news, self.told = self.failures - self.told, self.failures
        return news


@dataclass(slots=True)
class Run(Count):
    """One source's failures at one sort of service, since it last logged in."""

    guesses: int = 0
    """Without the repeats of a password that is seen to be the same."""
    latest_time: int = 0
    accounts: tuple[int, ...] = ()
    credentials: tuple[int, ...] = ()
    targets: tuple[int, ...] = ()
    tried: tuple[int, ...] = ()
    is_stranger: bool = False
    """It has failed where it never logged in."""
    is_proven: bool = True
    only_keys: bool = True
    is_logged: bool = False
    got_in: bool = False

    def add(self, target: Address, credential: int, *, is_first_of_connection: bool) -> bool:
        """Returns whether it is a new guess."""
        pair = hash((target, credential)) if credential else 0
        is_guess = pair not in self.tried
        self.failures += 1
        self.guesses += is_guess
        self.connections += is_first_of_connection
        self.tried, self.credentials = _with(self.tried, pair), _with(self.credentials, credential)
        self.targets = _with(self.targets, hash(target))
        return is_guess

    def note_account(self, account: int) -> None:
        self.accounts = _with(self.accounts, account)

    def outdoes_a_person(self, least: int) -> bool:
        is_tireless = self.connections >= least or len(self.accounts) >= _SEVERAL_ACCOUNTS
        return self.guesses >= (least if is_tireless else least * _PERSONS_TRIES)

    def could_be_one_password(self, least_gap: float) -> bool:
        """Whether it is like a program that repeats its login, with so many seconds between tries."""
        gap = (self.latest_time - self.first_time) * len(self.targets) / max(self.failures - 1, 1)
        is_one = len(self.accounts) <= 1 and len(self.credentials) <= 1
        return (
            is_one and self.failures <= _TRIES_OF_A_PROGRAM * self.connections and gap >= least_gap * SECOND
        )


@dataclass(slots=True)
class Group(Count):
    """The sources that have failed at one service, each too seldom to be a guesser by itself."""

    sources: int = 0
    credential: int = 0
    failing: OrderedDict[Address, int] = field(default_factory=OrderedDict)
    admitted: OrderedDict[Address, int] = field(default_factory=OrderedDict)

    def fail(self, source: Address, credential: int, clock: int, time: int, least: float) -> None:
        if credential and credential == self.credential:  # a fleet that shares one stale password
            return
        for members in (self.failing, self.admitted):
            while members and clock - next(iter(members.values())) > MEMORY:
                members.popitem(last=False)
        if not self.failing:
            self.first_time = time
        self.sources += source not in self.failing
        _touch(self.failing, source, clock)
        self.failures, self.credential = self.failures + 1, credential
        # Where many log in, some always fail.
        failing = len(self.failing)
        self.is_guessing = failing >= max(least, _LEAST_SHARE * (failing + len(self.admitted)))
        if not (self.is_guessing or self.told):
            self.sources, self.failures = failing, min(self.failures, failing * _REMEMBERED)
        self.connections = self.sources

    def admit(self, source: Address, clock: int) -> None:
        self.failing.pop(source, None)
        _touch(self.admitted, source, clock)


def _touch(members: OrderedDict[Address, int], source: Address, clock: int) -> None:
    members[source] = clock
    members.move_to_end(source)
    if len(members) > _MOST_MEMBERS:
        members.popitem(last=False)
