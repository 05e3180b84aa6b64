"""Logins whose outcome can be seen, in packets or in a log: who is guessing, and who got in."""

import copy
from collections.abc import Callable

from cloudidsd.decode.addresses import address_text
from cloudidsd.decode.packets import TCP
from cloudidsd.detect.guessing import GUESSES
from cloudidsd.detect.guessing.attempt import Attempt
from cloudidsd.detect.guessing.connections import Connection, Connections
from cloudidsd.detect.guessing.failures import MEMORY, Count, Group, Run
from cloudidsd.detect.guessing.recent import Recent
from cloudidsd.detect.guessing.thresholds import CROWD_ADDRESSES, SUBNET_ADDRESSES
from cloudidsd.incidents.observation import Observation
from cloudidsd.incidents.party import NETWORK, Address, Party, network_of
from cloudidsd.incidents.site import PRIVATE, Site, within
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND

MAX_GUESSERS = 32_768
DATABASES = (x.MYSQL, x.POSTGRESQL)
_POOLED = (*DATABASES, x.REDIS)  # their clients try again at once
_GAP_OF_A_CLIENT, _GAP_OF_A_JOB = 0.2, 5.0  # seconds
_WAIT_FOR_LOG = SECOND
_ACCOUNTS_OF_A_CLIENT = 16


class Logins:
    def __init__(self) -> None:
        self.connections = Connections()
        self._suspects: Recent[Run] = Recent(16_384)
        self._guessers: Recent[Run] = Recent(MAX_GUESSERS)  # apart, so that suspects push none out
        self._groups: Recent[Group] = Recent(4096)
        self._clients: Recent[tuple[int, ...]] = Recent(32_768)  # the accounts that each has logged in to

    def has_logged_in(self, seen: Observation, service: int) -> bool:
        return (seen.src, seen.dst, service) in self._clients

    def is_guessing(self, seen: Observation, service: int) -> bool:
        run = self._guessers.get((seen.src, service))
        return bool(run and seen.clock - run.last_clock <= MEMORY and not run.may_be_stale)

    def hear(
        self, seen: Attempt, site: Site, has_incident: Callable[[Party], bool], unread_sessions: int
    ) -> Attempt | None:
        """The attempt, if it is evidence. `unread_sessions` are those that made its source a guesser."""
        outcome, is_sent, by_key = (
            seen.about("outcome"),
            seen.about("origin") == x.PACKETS,
            seen.about("by_key"),
        )
        if outcome == x.UNKNOWN and is_sent and not (seen.about("src_packets") and seen.about("dst_packets")):
            return None  # on a mirror of one direction, no attempt could have shown
        connection = self.connections.join(seen)
        is_guess = [
            self._count(seen, each, site, by_key=True) for each in self.connections.given_up(seen, connection)
        ]
        if outcome == x.SUCCEEDED:
            return self._succeed(seen, connection, site, has_incident, unread_sessions)
        if outcome == x.FAILED and by_key and is_sent:
            self.connections.doubt(seen, connection)
        elif outcome == x.FAILED and not (by_key and connection.failures):  # a log tells who gave up
            is_guess.append(self._count(seen, connection, site, by_key=by_key))
        return self._evidence(seen, any(is_guess), site, has_incident) if is_guess else None

    def _run(self, seen: Attempt) -> Run | None:
        run = self._guessers.get(key := (seen.src, seen.service)) or self._suspects.get(key)
        if run and seen.clock - run.last_clock > MEMORY:
            self._forget(seen)
            return None
        return run

    def _forget(self, seen: Attempt) -> None:
        for runs in (self._guessers, self._suspects):
            runs.pop((seen.src, seen.service), None)

    def _group(self, seen: Attempt, network: Address | None, *, create: bool) -> Group | None:
        group = self._groups.get(key := (network, seen.dst, seen.port))
        if group and seen.clock - group.last_clock > MEMORY:
            group = None
        if create:
            group = self._groups.keep(key, group or Group(seen.time))
            group.last_clock = seen.clock
        return group

    def _is_client(self, seen: Attempt, target: Address) -> bool:
        """Whether the source has logged in here before, and to this account as far as can be told."""
        accounts = self._clients.get((seen.src, target, seen.service))
        return accounts is not None and (not seen.account or seen.account in accounts)

    def _count(self, seen: Attempt, connection: Connection, site: Site, *, by_key: bool) -> bool:
        """Takes a failure of the attempt's source. Returns whether it is a stranger's new guess."""
        before, is_sent = connection.failures, seen.about("origin") == x.PACKETS
        connection.sent_failures += is_sent
        connection.logged_failures += not is_sent
        time = connection.key_refused_at if by_key and is_sent else seen.about("asked_at") or seen.time
        run = self._run(seen) or Run(time)
        run.last_clock, run.latest_time = seen.clock, time
        run.note_account(seen.account)
        run.is_logged |= not is_sent
        run.only_keys &= by_key
        run.is_stranger |= (is_stranger := not self._is_client(seen, connection.target))
        is_guess = False
        if connection.failures > before:
            is_first = not before or seen.protocol != TCP
            is_guess = run.add(connection.target, seen.about("credential"), is_first_of_connection=is_first)
            run.is_proven &= seen.about("proven")
        self._judge(run, seen, site)
        return is_guess and is_stranger

    def _evidence(
        self, seen: Attempt, is_strangers_guess: bool, site: Site, has_incident: Callable[[Party], bool]
    ) -> Attempt | None:
        run = self._run(seen)
        assert run
        source, network = source_party(seen), Party(network_of(seen.src), scope=NETWORK)
        if run.is_guessing and (has_incident(source) or not has_incident(network)):
            for group in (self._group(seen, each, create=False) for each in (network.address, None)):
                if group:
                    group.failing.pop(seen.src, None)
            seen.accounts, seen.is_proven = len(run.accounts), run.is_proven
            return _as_evidence(seen, source, run)
        if not is_strangers_guess:
            return None
        for key, party, addresses in (
            (network.address, network, SUBNET_ADDRESSES),
            (None, Party(seen.dst, False, seen.port), CROWD_ADDRESSES),
        ):
            group = self._group(seen, key, create=True)
            assert group
            least = addresses * GUESSES.of(site.minimums) / GUESSES.default
            group.fail(seen.src, seen.about("credential"), seen.clock, seen.time, least)
            if group.is_guessing:
                group.may_be_stale = _may_be_stale(run, seen, site) and seen.service in _POOLED
                seen.sources = group.sources
                return _as_evidence(seen, party, group)
        return None

    def _judge(self, run: Run, seen: Attempt, site: Site) -> None:
        key = seen.src, seen.service
        if not run.is_guessing and run.outdoes_a_person(GUESSES.of(site.minimums)):
            gap = 0 if seen.service in _POOLED else _GAP_OF_A_CLIENT
            # It knew the password until that was changed, so it has no need to guess.
            run.is_guessing = run.is_stranger or not run.could_be_one_password(gap)
            run.may_be_stale = True
        if run.is_guessing:
            run.may_be_stale = run.may_be_stale and _may_be_stale(run, seen, site)
            self._suspects.pop(key, None)
        (self._guessers if run.is_guessing else self._suspects).keep(key, run)

    def _succeed(
        self,
        seen: Attempt,
        connection: Connection,
        site: Site,
        has_incident: Callable[[Party], bool],
        unread_sessions: int,
    ) -> Attempt | None:
        is_client, run = self._is_client(seen, seen.dst), self._run(seen)
        accounts = self._clients.get(key := (seen.src, seen.dst, seen.service), ())
        self._clients.keep(key, accounts if is_client else (*accounts, seen.account)[-_ACCOUNTS_OF_A_CLIENT:])
        if connection.success_origin not in (None, seen.about("origin")):
            # It is told for the second time, perhaps now with the account's name.
            if not (connection.break_in and seen.user):
                return None
            named = copy.copy(connection.break_in)
            named.user, named.clock, named.time, named.failures = seen.user, seen.clock, seen.time, 0
            return named
        connection.success_origin = seen.about("origin")
        network, crowd = (
            self._group(seen, network_of(seen.src), create=False),
            self._group(seen, None, create=True),
        )
        # Somebody else at a guesser's address goes on with the work that it did before.
        is_routine = is_client and (
            seen.about("by_key")
            or bool(run and (run.got_in or (seen.account and seen.account not in run.accounts)))
        )
        source, wider = source_party(seen), Party(network_of(seen.src), scope=NETWORK)
        count: Count | None = None
        if run and run.is_guessing:
            count, party = run, wider if has_incident(wider) and not has_incident(source) else source
            seen.accounts, seen.is_proven = len(run.accounts), run.is_proven
        elif unread_sessions and not is_client:
            count, party = Count(seen.time), source
            seen.unread_sessions, seen.is_proven = unread_sessions, seen.about("proven")
        elif network and network.is_guessing and not (is_client or seen.about("by_key")):
            count, party, seen.sources = network, wider, network.sources
        if (
            run and run.only_keys and seen.about("by_key") and len(run.accounts) <= 1
        ):  # a stale key, now mended
            run.may_be_stale = True
        if count and not (is_routine or count.may_be_stale or site.is_shared(address_text(*seen.src))):
            seen.is_grave, connection.break_in = True, _as_evidence(seen, party, count)
            if run:
                run.got_in = True
                if run.is_logged and not seen.user:  # the log is about to name the account
                    seen.clock, seen.time = seen.clock + _WAIT_FOR_LOG, seen.time + _WAIT_FOR_LOG
            return seen
        if run and not is_routine and (run.may_be_stale or not run.is_guessing):
            self._forget(seen)
        for group in filter(None, (network, crowd)):
            group.admit(seen.src, seen.clock)
        return None


def source_party(seen: Attempt) -> Party:
    """A program that fails at its database must not hide what else its host guesses at."""
    return Party(seen.src, scope="database" if seen.service in DATABASES else None)


def _as_evidence(seen: Attempt, party: Party, count: Count) -> Attempt:
    seen.party, seen.failures, seen.all_failures = party, count.news(), count.failures
    seen.connections = count.connections
    seen.first_time, seen.may_be_stale = count.first_time, count.may_be_stale
    return seen


def _may_be_stale(run: Run, seen: Attempt, site: Site) -> bool:
    if not run.could_be_one_password(0 if seen.service in _POOLED else _GAP_OF_A_JOB):
        return False
    if run.only_keys:
        return True
    inside = site.home_networks + PRIVATE
    is_ours = within(address_text(*seen.src), inside)
    return is_ours and (seen.service in _POOLED or within(address_text(*seen.dst), inside))
