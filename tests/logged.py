"""Exchanges for tests, as the packet readers or a log would give them. Times are seconds from the start."""

import itertools
import zlib

import numpy as np

from cloudidsd.decode.addresses import address_halves
from cloudidsd.incidents.incident import Change
from cloudidsd.pipeline import Pipeline
from cloudidsd.protocols import exchanges as x
from cloudidsd.units import SECOND
from tests.traffic import ATTACKER, SERVER, START, default_bundle

_PORTS = {x.SSH: 22, x.FTP: 21, x.IMAP: 143, x.POSTGRESQL: 5432, x.REDIS: 6379, x.SIP: 5060, x.HTTP: 80}


def digest(text):
    return zlib.crc32(text.encode()) if text else 0


class Exchanges:
    def __init__(self):
        self._rows, self._numbers = [], itertools.count(1)

    def connect(self):
        return next(self._numbers)

    def add(self, at, client, server, service, connection=None, **fields):
        connection, time = connection or self.connect(), START + round(at * SECOND)
        fields = {
            **dict.fromkeys(("time", "start", "last", "asked_at"), time),
            **dict(zip(("src_high", "src_low"), address_halves(client), strict=True)),
            **dict(zip(("dst_high", "dst_low"), address_halves(server), strict=True)),
            **{"id": connection, "src_port": 1024 + connection % 60_000, "dst_port": _PORTS[service]},
            **{"protocol": 6, "proven": True, "service": service},
            **fields,
        }
        self._rows.append(fields)
        return self

    def login(
        self, at, outcome, client=ATTACKER, server=SERVER, service=x.SSH, *, user="", password="", **more
    ):
        """Without `user` or `password`, they are hidden."""
        account = user if outcome == x.SUCCEEDED else ""
        digests = {"account_digest": digest(user), "credential": digest(password and f"{user}:{password}")}
        return self.add(
            at, client, server, service, kind=x.LOGIN, outcome=outcome, account=account, **digests, **more
        )

    def fail(self, count, *, at=0.0, gap=1.0, each=1, password="", **more):
        """`each` tries in a connection. `password` may use {n}."""
        for n in range(count):
            connection = connection if n % each else self.connect()  # noqa: F821
            self.login(at + n * gap, x.FAILED, connection=connection, password=password.format(n=n), **more)
        return self

    def enter(self, at, **more):
        return self.login(at, x.SUCCEEDED, **more)

    def request(self, at, path, status=200, client=ATTACKER, server=SERVER, *, user="", password="", **more):
        """With `user` it is by Basic authentication, unless `authentication` says otherwise."""
        fields = {"method": "GET", "reply_bytes": 153 if status >= 300 else 1000 + digest(path) % 90_000}
        if user:
            fields |= {
                "authentication": x.BASIC,
                "account": user * (status < 400),
                "account_digest": digest(user),
            }
            fields["credential"] = digest(password and f"{user}:{password}")
        return self.add(at, client, server, x.HTTP, kind=x.REQUEST, path=path, status=status, **fields | more)

    def rows(self):
        rows = np.zeros(len(self._rows), x.EXCHANGE)
        for name in {name for fields in self._rows for name in fields}:
            blank = b"" if rows.dtype[name].kind == "S" else 0
            rows[name] = [fields.get(name, blank) for fields in self._rows]
        return rows[np.argsort(rows["time"], kind="stable")]

    def updates(self, site=None, batch_size=4096):
        pipeline, rows = Pipeline(default_bundle(), site, max_connections=1024), self.rows()
        parts = [rows[at : at + batch_size] for at in range(0, len(rows), batch_size)]
        found = [*(pipeline.feed_logged(exchanges=part) for part in parts), pipeline.finish()]
        return [update for findings in found for update in findings.updates]

    def incidents(self, site=None, **options):
        return [update.incident for update in self.updates(site, **options) if update.change is Change.CLOSED]
