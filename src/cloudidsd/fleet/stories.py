"""Stories across sensors. Each sensor tells its own part, and the collector reads the parts together."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cloudidsd.detect.registry import kind_of
from cloudidsd.fleet.scans import FLEET
from cloudidsd.incidents.incident import Change, Incident, Link, Priority, Update
from cloudidsd.incidents.stories import attackers, teller
from cloudidsd.incidents.stories.signs import sign_of
from cloudidsd.incidents.stories.story import linked, unlinked
from cloudidsd.storage.database import Database, placeholders
from cloudidsd.storage.incidents import PAGE_ROWS, CentralLog, Entry
from cloudidsd.storage.search import Mark, packed, unpacked

TURN_LEADS, TURN_ROWS = 100, 2000
_NOT_FALSE = f"mark <> {Mark.FALSE:d}"

Reported = tuple[str, Incident]
"""An incident, with its sensor."""


def store_reported(database: Database, reported: Sequence[Reported]) -> None:
    """What the fleet has made of a step outlives its sensor's next word. News becomes a lead to follow."""
    log, leads = CentralLog(database), set[bytes]()
    for start in range(0, len(reported), PAGE_ROWS):
        page = reported[start : start + PAGE_ROWS]
        ids = list({key for _, each in page for key in (each.id, each.link and each.link.story) if key})
        found = log.entries(f"id IN ({placeholders(ids)}) AND story IS NOT NULL", ids)
        steps = {entry.incident.id: entry.incident for entry in found}
        log.store((sensor, _carried_over(each, steps)) for sensor, each in page)
        sources = set[bytes]()
        for _, each in page:
            if each.id in steps and teller.facts(unlinked(steps[each.id])) == teller.facts(unlinked(each)):
                continue
            if sign := sign_of(unlinked(each), kind_of(each.kind)):
                leads.update(map(packed, filter(None, (sign.host, sign.far_end))))
            else:
                sources.add(packed(each.attacker))
        leads |= _in_stories(database, list(sources))
    database.execute_many("INSERT INTO leads VALUES (?) ON CONFLICT (address) DO NOTHING", zip(sorted(leads)))


def _carried_over(incident: Incident, steps: dict[str, Incident]) -> Incident:
    own, link = unlinked(incident), incident.link
    if (stored := steps.get(incident.id)) and stored.link:
        link = link or Link(stored.link.story, own.priority)
        if stored.link.reason and not link.reason:
            link = replace(stored.link, own_priority=own.priority)
        return linked(own, replace(link, story=stored.link.story))
    if link and (first := steps.get(link.story)) and first.link:
        return linked(own, replace(link, story=first.link.story))
    return incident


def _in_stories(database: Database, addresses: list[bytes]) -> set[bytes]:
    sql = "SELECT DISTINCT {0} FROM incidents WHERE story IS NOT NULL AND {0} IN ({1})"
    queries = (sql.format(end, placeholders(addresses)) for end in ("attacker", "target") if addresses)
    return {bytes(row[0]) for query in queries for row in database.execute(query, addresses)}


class FleetTeller:
    """For one turn: inside a transaction that holds the lock of `turns`."""

    def __init__(self, database: Database, now: int) -> None:
        self._database, self._log, self._now = database, CentralLog(database), now
        self.has_more = False

    def run(self) -> list[Update]:
        """What the collector has to announce, because no sensor could know it."""
        return [*self._follow_leads(), *self._end_pages()]

    def _follow_leads(self) -> Iterator[Update]:
        leads = [row[0] for row in self._database.execute("SELECT address FROM leads LIMIT ?", [TURN_LEADS])]
        self.has_more = len(leads) == TURN_LEADS
        if not leads:
            return
        self._database.execute(f"DELETE FROM leads WHERE address IN ({placeholders(leads)})", leads)
        entries = {entry.incident.id: entry for entry in self._around(leads)}
        stories = teller.Teller(kind_of)
        stories.recall(sorted((each.incident for each in entries.values()), key=_age), have_paged=True)
        renamed = {}
        latest = max((each.incident.updated_at for each in entries.values()), default=0)
        for update in stories.review(map(unpacked, leads), latest):
            told, sensor, *_ = entries[update.incident.id]
            fresh = update.incident.link
            assert fresh
            if told.link and told.link.story != fresh.story:
                renamed[told.link.story] = fresh.story
            incident = _revised(told, fresh, update)
            if incident.link != told.link:
                self._log.store([(sensor, incident)])
            if update.change is Change.ESCALATED and not update.is_quiet:
                self._database.execute(
                    "INSERT INTO raised VALUES (?, ?) ON CONFLICT (id, sensor) DO NOTHING", [told.id, sensor]
                )
                yield replace(update, incident=incident)
        for old, new in renamed.items():
            rest = self._log.entries("story = ?", [old])
            self._log.store((sensor, _moved(each, new)) for each, sensor, *_ in rest)

    def _around(self, leads: list[bytes]) -> list[Entry]:
        """The steps that involve these addresses, and the attacks that came from any of their parties."""
        since, among = self._now - attackers.REMEMBERED, placeholders(leads)
        steps = self._log.entries(
            f"""story IS NOT NULL AND (attacker IN ({among}) OR target IN ({among})) AND {_NOT_FALSE}
                AND (closed = 0 OR last_seen > ?) ORDER BY priority DESC, last_seen DESC LIMIT ?""",
            [*leads, *leads, since, TURN_ROWS],
        )
        ends = {packed(end) for each, *_ in steps for end in (each.attacker, each.target)}
        parties = list(ends.union(map(bytes, leads)))
        attacks = self._log.entries(
            f"""attacker IN ({placeholders(parties)}) AND last_seen > ? AND story IS NULL AND {_NOT_FALSE}
                AND sensor <> ? ORDER BY priority DESC, last_seen DESC LIMIT ?""",
            [*parties, since, FLEET, TURN_ROWS],
        )
        return [each for each in (*steps, *attacks) if teller.still_counts(each.incident)]

    def _end_pages(self) -> Iterator[Update]:
        for entry in self._log.entries("closed = 1 AND (id, sensor) IN (SELECT id, sensor FROM raised)", []):
            key = [entry.incident.id, entry.sensor]
            self._database.execute("DELETE FROM raised WHERE id = ? AND sensor = ?", key)
            yield Update(Change.CLOSED, entry.incident)


def _revised(told: Incident, fresh: Link, update: Update) -> Incident:
    """The sensor's own alerts stay as they are. Its clock stays the measure of what is later."""
    link = replace(told.link, story=fresh.story) if told.link else Link(fresh.story, told.priority)
    if update.change is Change.ESCALATED:
        alarm, pages = (link.alarm or Priority.LOW, ()) if update.is_quiet else (Priority.HIGH, (told.id,))
        link = replace(link, reason=fresh.reason, alarm=alarm, pages=pages)
    return replace(linked(unlinked(told), link), state=update.incident.state, updated_at=told.updated_at + 1)


def _moved(step: Incident, story: str) -> Incident:
    assert step.link
    return replace(step, link=replace(step.link, story=story), updated_at=step.updated_at + 1)


def _age(incident: Incident) -> int:
    return incident.updated_at
