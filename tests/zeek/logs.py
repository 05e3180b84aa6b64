"""Writes Zeek's logs, in both of its formats."""

import json

import numpy as np

from cloudidsd.connections.records import RECORD
from cloudidsd.protocols.exchanges import EXCHANGE
from cloudidsd.zeek.files import find_logs
from cloudidsd.zeek.reading import ZeekReader

START = 1_700_000_000
HOST, SERVER = "10.0.0.5", "198.51.100.7"


def row(at, uid="C1", src=HOST, dst=SERVER, port=443, **fields):
    ends = {"id.orig_h": src, "id.orig_p": 40_000, "id.resp_h": dst, "id.resp_p": port}
    return {"ts": START + float(at), "uid": uid, **ends, **fields}


def conn(at, **fields):
    usual = {"proto": "tcp", "service": "ssl", "duration": 1.5, "orig_bytes": 500, "resp_bytes": 4000}
    usual |= {"conn_state": "SF", "history": "ShADadFf", "orig_pkts": 8, "orig_ip_bytes": 900}
    return row(at, **usual | {"resp_pkts": 7, "resp_ip_bytes": 4400} | fields)


def dns(at, query, answers=None, **fields):
    usual = {
        "dst": "10.0.0.2",
        "port": 53,
        "proto": "udp",
        "trans_id": 1,
        "rtt": 0.01,
        "qtype": 1,
        "rcode": 0,
    }
    return row(at, query=query, answers=answers, **usual | fields)


def as_tsv(name, rows):
    fields = list(dict.fromkeys(field for each in rows for field in each))
    head = f"#separator \\x09\n#unset_field\t-\n#path\t{name}\n" + "\t".join(["#fields", *fields])
    lines = ("\t".join(_cell(each.get(field)) for field in fields) for each in rows)
    return "\n".join([head, *lines, "#close\t2023-11-15-00-00-00\n"])


def _cell(value):
    if isinstance(value, bool):
        return "FT"[value]
    return "-" if value is None else ",".join(value) or "(empty)" if isinstance(value, list) else str(value)


def as_json(name, rows):
    return "".join(json.dumps({k: v for k, v in each.items() if v is not None}) + "\n" for each in rows)


def write(folder, form=as_tsv, **logs):
    folder.mkdir(exist_ok=True)
    for name, rows in logs.items():
        (folder / f"{name}.log").write_text(form(name, rows))
    return folder


def read(*paths):
    """All records, and all exchanges."""
    batches = list(ZeekReader(find_logs(paths)))
    return tuple(
        np.concatenate([each[n] for each in batches], dtype=kind) for n, kind in enumerate((RECORD, EXCHANGE))
    )
