"""The part of the behaviour base that learns by itself: what each of our hosts usually does.

Its times are the host's age, which is how long it has been watched. So neither a pause of the daemon nor a
leap of the clock makes a host mature, or its habits expire.
"""

from enum import StrEnum

import msgspec

from cloudidsd.units import DAY, HOUR

YOUTH = 25 * HOUR
"""Until every daily job has had its turn, nothing is new."""
YOUNG_NOTICE = (
    f"the behaviour base is young: until a host has been watched for {YOUTH // HOUR} hours, "
    "only what needs no history is reported of it"
)
A_WEEK = 7 * DAY + YOUTH
"""Until every weekly job has had its turn, no amount is unusual."""
SURGE = 4
"""An amount is unusual at this many times the usual one."""
VARIETY = 32
"""To a host with this many habits of a sort, one more is nothing new."""
MAX_HOSTS, MAX_HABITS, MAX_OF_A_SORT = 1024, 50_000, 256

_LONGEST_SILENCE, _LONGEST_REPLAY = 2 * HOUR, 30 * DAY
_NEWS, _SETTLING, _HALF_LIFE = 3 * HOUR, 20 * HOUR, 60 * DAY
_MEMORY, _GRUDGE, _BACKDATING = 60 * DAY, 7 * DAY, 2 * DAY
_PRUNE_EVERY = 2000


class Sort(StrEnum):
    """Stored by these names."""

    CALLS = "calls"
    CHECK_INS = "check-ins"
    PORTS = "ports"
    RESOLVERS = "resolvers"
    UPLOADS = "uploads"
    MAIL = "mail"
    SERVICES = "services"
    # The rest is what it remembers of incidents.
    SUSPECTS = "suspects"
    INTRUDERS = "intruders"
    REPORTED = "reported"


_OF_INCIDENTS = _SUSPECTS, _INTRUDERS, _ = Sort.SUSPECTS, Sort.INTRUDERS, Sort.REPORTED


class Habit(msgspec.Struct, array_like=True, gc=False):
    learned_at: int
    used_at: int
    peer: str = ""
    """The only peer that it has been seen with."""
    usual: int = 0
    """The largest amount that has settled."""
    recent: int = 0
    """The largest that may yet turn out to be the beginning of an incident."""
    recent_since: int = 0


class Host(msgspec.Struct):
    last_seen: int
    """In nanoseconds since 1970."""
    watched: int = 0
    age: int = 0
    """At the present note. It is less than `watched` only where traffic is replayed once more."""
    wary_until: int = 0
    """Until then it learns nothing new, because an intruder may be at work."""
    habits: dict[Sort, dict[str, Habit]] = {}

    @property
    def is_young(self) -> bool:
        return self.age < YOUTH

    def move_to(self, time: int) -> None:
        ahead = time - self.last_seen
        if -_LONGEST_REPLAY < ahead <= 0:
            self.age = max(self.watched + ahead, 0)
            return
        if ahead > 0:
            self.watched += min(ahead, _LONGEST_SILENCE)
        self.last_seen, self.age = time, self.watched

    def all_of(self, sort: Sort) -> dict[str, Habit]:
        return self.habits.get(sort, {})

    def find(self, sort: Sort, key: str) -> Habit | None:
        habit = known.get(key) if (known := self.habits.get(sort)) else None
        return habit if habit and not self._has_lapsed(sort, habit) else None

    def distrusts(self, peer: str, address: str) -> bool:
        has_any = _SUSPECTS in self.habits or _INTRUDERS in self.habits
        return has_any and bool(self.find(_SUSPECTS, peer) or self.find(_INTRUDERS, address))

    def usual(self, sort: Sort, key: str) -> int:
        habit = self.find(sort, key)
        return max(habit.usual, habit.recent * self._has_settled(habit)) if habit else 0

    def is_new(self, peer: str) -> bool:
        """Whether a mature host has only just begun to call this peer."""
        if self.age < YOUTH:
            return False
        met = [habit.learned_at for sort in (Sort.CALLS, Sort.CHECK_INS) if (habit := self.find(sort, peer))]
        return all(at >= max(YOUTH, self.age - _BACKDATING) for at in met)

    def is_old_news(self, habit: str) -> bool:
        """Whether this was already reported some hours ago."""
        reported = self.find(Sort.REPORTED, habit)
        return bool(reported and reported.learned_at < self.age - _NEWS)

    def learn(self, sort: Sort, key: str, peer: str = "", amount: int = 0) -> None:
        habit = self.find(sort, key)
        if not habit and self.age < self.wary_until and sort not in _OF_INCIDENTS:
            return
        known = self.habits.setdefault(sort, {})
        known.pop(key, None)
        known[key] = habit = habit or Habit(self.age, self.age, peer)
        if len(known) > MAX_OF_A_SORT:
            del known[next(iter(known))]
        if habit.used_at < self.age:
            habit.used_at = self.age
        if peer != habit.peer:
            habit.peer = ""
        if not amount:
            return
        if self._has_settled(habit) or not habit.recent:
            faded = habit.usual * 0.5 ** (max(self.age - habit.recent_since, 0) / _HALF_LIFE)
            habit.usual, habit.recent, habit.recent_since = max(int(faded), habit.recent), 0, self.age
        habit.recent = max(habit.recent, amount)

    def suspect(self, peer: str) -> None:
        """Take back what was lately learned from this peer alone. Nothing more is, for a week."""
        if not self.find(Sort.SUSPECTS, peer):
            for sort in self.habits.keys() - _OF_INCIDENTS:
                self.habits[sort] = {
                    key: habit
                    for key, habit in self.habits[sort].items()
                    if habit.peer != peer or habit.learned_at < self.age - _BACKDATING
                }
        self.learn(Sort.SUSPECTS, peer)

    def unlearn_amount(self, sort: Sort, key: str) -> None:
        if (habit := self.find(sort, key)) and not self._has_settled(habit):
            habit.recent = 0

    def pardon(self, peer: str) -> None:
        for sort in (Sort.SUSPECTS, Sort.INTRUDERS):
            if self.all_of(sort).pop(peer, None):
                self.wary_until = 0

    def prune(self) -> int:
        """Returns how many habits are left."""
        for sort, known in self.habits.items() if self.age > _GRUDGE else ():
            for key in [key for key, habit in known.items() if self._has_lapsed(sort, habit)]:
                del known[key]
        return sum(map(len, self.habits.values()))

    def _has_lapsed(self, sort: Sort, habit: Habit) -> bool:
        return self.age - habit.used_at > (_GRUDGE if sort is _SUSPECTS else _MEMORY)

    def _has_settled(self, habit: Habit) -> bool:
        return self.age - habit.recent_since >= _SETTLING or habit.recent_since < YOUTH <= self.age


class Habits(msgspec.Struct, dict=True):
    """It is stored as JSON, just as it is."""

    format: int = 1
    hosts: dict[str, Host] = {}

    def __post_init__(self) -> None:
        self._uses = 0

    def of(self, address: str, time: int) -> Host:
        """The host as it stands at that time."""
        self._uses += 1
        if self._uses % _PRUNE_EVERY == 0:
            self._prune()
        if (host := self.hosts.get(address)) is None:
            if len(self.hosts) >= MAX_HOSTS:
                for lesser in self._least_worth_first()[: MAX_HOSTS // 8]:
                    del self.hosts[lesser]
            host = self.hosts[address] = Host(time)
        host.move_to(time)
        return host

    def by_maturity(self) -> dict[str, int]:
        """Safe to call from another thread."""
        are_young = [host.is_young for host in list(self.hosts.values())]
        return {"young": sum(are_young), "mature": len(are_young) - sum(are_young)}

    def _prune(self) -> None:
        sizes = {address: host.prune() for address, host in self.hosts.items()}
        excess = sum(sizes.values()) - MAX_HABITS
        for address in self._least_worth_first() if excess > 0 else ():
            del self.hosts[address]
            if (excess := excess - sizes[address]) <= 0:
                return

    def _least_worth_first(self) -> list[str]:
        """Addresses that come and go push out only each other, and hosts that have been gone for a week."""
        worth = {address: host.last_seen + min(host.watched, A_WEEK) for address, host in self.hosts.items()}
        return sorted(worth, key=worth.__getitem__)
