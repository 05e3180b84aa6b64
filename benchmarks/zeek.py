"""Made-up Zeek logs."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.scripts import SITES, site_name

_CONN = {
    **{"proto": "tcp", "service": "ssl", "duration": 0.25, "orig_bytes": 900, "resp_bytes": 5200},
    **{"conn_state": "SF", "local_orig": "T", "local_resp": "F", "missed_bytes": 0, "history": "ShADadFf"},
    **{"orig_pkts": 11, "orig_ip_bytes": 1480, "resp_pkts": 9, "resp_ip_bytes": 5676},
}


def address(number: int) -> str:
    return ".".join(map(str, ((11 << 24) + number).to_bytes(4)))


def _rows(log: str, count: int) -> Iterator[dict[str, object]]:
    """A hundred hosts call 20,000 servers, 100 times a second."""
    chance = Random(0)
    for number in range(count):
        server, is_conn = chance.randrange(20_000), log == "conn"
        row = {"ts": 1.7e9 + number / 100 * (1 if is_conn else 3), "uid": f"C{log}{number:012}"}
        row |= {"id.orig_h": f"10.0.0.{chance.randrange(100)}", "id.orig_p": chance.randrange(32_768, 60_000)}
        row |= {"id.resp_h": address(server) if is_conn else "10.0.1.2", "id.resp_p": 443 if is_conn else 53}
        lookup = {"proto": "udp", "trans_id": 7, "rtt": 0.01, "query": site_name(server % SITES)}
        yield row | (_CONN if is_conn else lookup | {"qtype": 1, "rcode": 0, "answers": [address(server)]})


def write_logs(folder: Path, lines: int, *, as_json: bool) -> Path:
    folder.mkdir()
    for log, count in (("conn", lines * 3 // 4), ("dns", lines // 4)):
        with (folder / f"{log}.log").open("w") as file:
            if not as_json:
                print("#fields", *next(_rows(log, 1)), sep="\t", file=file)
            for row in _rows(log, count):
                cells = (each[0] if isinstance(each, list) else each for each in row.values())
                file.write((json.dumps(row) if as_json else "\t".join(map(str, cells))) + "\n")
    return folder
