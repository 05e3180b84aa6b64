"""Suppressions that an operator sets for a while, without touching the configuration."""

import secrets
import time
from ipaddress import ip_network
from typing import NamedTuple

from cloudidsd.errors import InputError
from cloudidsd.incidents.site import Suppression
from cloudidsd.storage.database import Database, decoding
from cloudidsd.storage.incidents import checked_note

_ID_BYTES = 4


class Silence(NamedTuple):
    id: str
    rule: Suppression
    note: str


def add_silence(database: Database, rule: Suppression, note: str) -> Silence:
    silence = Silence(secrets.token_hex(_ID_BYTES), rule, checked_note(note))
    networks = [network and str(network) for network in (rule.attacker, rule.target)]
    with database.transaction():
        database.execute("DELETE FROM silences WHERE until <= ?", [time.time_ns()])
        database.execute(
            "INSERT INTO silences VALUES (?, ?, ?, ?, ?, ?, ?)",
            [silence.id, *networks, rule.port, rule.kind, rule.until, silence.note],
        )
    return silence


def lift_silence(database: Database, silence_id: str) -> None:
    if silence_id not in {silence.id for silence in active_silences(database)}:
        raise InputError(f"no silence {silence_id!r} is in force")
    database.execute("DELETE FROM silences WHERE id = ?", [silence_id])


def active_silences(database: Database) -> list[Silence]:
    rows = database.execute(
        """SELECT id, note, attacker, target, port, kind, until FROM silences
            WHERE until > ? ORDER BY until, id""",
        [time.time_ns()],
    )
    with decoding(database):
        return [
            Silence(
                key, Suppression(source and ip_network(source), target and ip_network(target), *rest), note
            )
            for key, note, source, target, *rest in rows
        ]
