"""Wrote the fixtures beside it. It runs on commit 757f136, as root, from the top of that checkout:

    PYTHONPATH=src:. python PATH/TO/make.py

The fixtures stand for what users have stored, so they are never made again to let a test pass.
"""

import hashlib
import json
import re
import tarfile
import tempfile
import threading
from contextlib import ExitStack
from ipaddress import ip_network
from pathlib import Path

import msgspec
import numpy as np
from cloudidsd.alerts.recorder import Recorder
from cloudidsd.alerts.settings import WebhookSettings
from cloudidsd.detect.findings import Findings
from cloudidsd.detect.incident import Change
from cloudidsd.detect.judge import VERDICTS
from cloudidsd.detect.site import Suppression
from cloudidsd.fleet.messages import Envelope
from tests.alerts.receiver import Receiver
from tests.alerts.state import sinks

from cloudidsd.fleet.ledger import Ledger, Setup
from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.pipeline import Pipeline
from cloudidsd.storage.experience import read_experience
from cloudidsd.storage.incidents import CentralLog, open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Mark, Search
from cloudidsd.storage.silences import add_silence
from cloudidsd.training.site.learn import learn
from cloudidsd.training.site.promotion import promote
from cloudidsd.units import DAY, SECOND
from lab.network import Network
from tests.findings import incident, verdicts, whole_lives
from tests.fleet.hub import PostgresServer
from tests.fleet.test_ledger import judge, report
from tests.traffic import GOODBYE, HANDSHAKE, START, Traffic, default_bundle
from tests.training.test_learn import day, hammering, inventory

HERE = Path(__file__).parent
YEAR_2200 = 7_258_118_400 * SECOND
LOGIN = f"{HANDSHAKE}, < PA 40, > PA 40, < PA 1000, > PA 1200, < PA 500, > PA 100, < PA 60, {GOODBYE}"


def record(state, traffic, bundle, alerts=None):
    """With `alerts`, as a daemon that is killed before the incidents close."""
    pipeline = Pipeline(bundle, keep_evidence=True)
    parts = [part for frames in traffic.frames() for part in pipeline.feed_in_parts(frames)]
    with Recorder(state.path, alerts=alerts or sinks(), live=bool(alerts)) as recorder:
        for part in (*parts, pipeline.finish()):
            updates = [each for each in part.updates if not alerts or each.change is not Change.CLOSED]
            recorder.record(Findings(updates, part.verdicts))


def entries(log):
    return [[each.incident, each.sensor, each.mark.name, each.note] for each in log.search(Search())]


def make_state(state):
    attacks = inventory(day(1)).scan(range(1, 201), "203.0.113.1", at=50, open_ports=(22,))
    for number in range(30):
        attacks.dialogue(LOGIN, "203.0.113.2", port=22, at=300 + number / 4, gap=0.01)
    for traffic in (day(0), attacks):
        record(state, traffic, default_bundle())
    with open_central_log(state, write=True) as log:
        by_kind = {each.incident.kind: each for each in log.search(Search())}
        log.mark(by_kind["host_sweep"], Mark.FALSE, "our own inventory")
        log.mark(by_kind["port_scan"], Mark.TRUE)
        rule = Suppression(ip_network("192.0.2.224/28"), None, 22, "probe", YEAR_2200)
        silence = add_silence(log.database, rule, "penetration test")
    bundle = promote(state, learn(state)[0])
    record(state, hammering(Traffic(START + 2 * DAY), 1500), bundle)

    # No shipped bundle says u2r, so this incident and its rows are made up.
    u2r = incident(at=START + 3 * DAY, kind="privilege_escalation", explanation="Like known attacks.")
    rows = verdicts(5, u2r.first_seen, u2r.attacker, category=VERDICTS.index("u2r"), incident=int(u2r.id, 16))
    with Recorder(state.path, alerts=sinks()) as recorder:
        recorder.record(Findings(whole_lives([u2r]).updates, [rows]))

    with Receiver() as receiver:
        receiver.status = 503
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        flood = Traffic(START + 4 * DAY).syn_flood(3000)
        record(state, flood, bundle, sinks(hook=WebhookSettings(url=receiver.url)))
        receiver.shutdown()

    rows = read_experience(state)
    classes, confidence = bundle.judge(read_experience(state, bundle.features).features)
    with open_central_log(state) as log:
        queued = log.database.execute("SELECT body FROM outbox WHERE sink = 'hook' ORDER BY position")
        return {
            "entries": entries(log),
            "silence": silence.id,
            "queued": [json.loads(body)["id"] for (body,) in queued],
            "features": rows.names,
            "features_sha256": hashlib.sha256(rows.features.tobytes()).hexdigest(),
            "verdicts": [VERDICTS[each] for each in rows.category],
            "normal_rows": int(rows.normal.sum()),
            "bundle_classes": classes.tolist(),
            "bundle_confidence": np.round(confidence.astype(float), 5).tolist(),
        }


def make_fleet(ledger, incidents):
    """Three sensors saw one scanner, which makes a fleet incident. Two saw another, which does not."""
    ledger.store([(f"vm{1 + n % 3}", Envelope(incidents=[each])) for n, each in enumerate(incidents)])
    ledger.store([report(number) for number in (1, 2, 3)])
    ledger.store([report(number, at=START + SECOND, source="203.0.113.77") for number in (1, 2)])
    judge(ledger)
    with ledger.database() as database:
        log = CentralLog(database)
        log.mark(log.find(incidents[-1].id), Mark.TRUE, "seen by the night shift")
        return entries(log)


def anonymous(member):
    member.uname = member.gname = ""
    return member


def main(folder):
    expected = {"state": make_state(StateDirectory(folder / "state"))}
    incidents = [entry[0] for entry in expected["state"]["entries"]]
    with ExitStack() as cleanup:
        setup = Setup(CollectSettings(), StateDirectory(folder / "fleet"), alerts=sinks())
        expected["sqlite"] = make_fleet(Ledger(setup, cleanup), incidents)
    with Network() as network:
        server = PostgresServer(network.host("hub"))
        url = server.new_database()
        with server.host.enter(), ExitStack() as cleanup:
            setup = Setup(CollectSettings(database=url), alerts=sinks())
            expected["postgres"] = make_fleet(Ledger(setup, cleanup), incidents)
        server.host.run("pg_dump", "--no-owner", "--file", folder / "fleet.sql", url)
    # Not every psql knows these two commands.
    dump = re.sub(r"(?m)^\\(un)?restrict .*\n", "", (folder / "fleet.sql").read_text())
    (HERE / "757f136-fleet.sql").write_text(dump)
    (folder / "expected.json").write_bytes(msgspec.json.encode(expected))
    with tarfile.open(HERE / "757f136.tar.xz", "w:xz") as archive:
        for name in ("state", "fleet", "expected.json"):
            archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
