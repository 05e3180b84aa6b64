"""python -m benchmarks.lists_and_zeek: CPU time for made-up Zeek logs and threat lists, without start-up."""

import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from cloudidsd.lists.reading import read_list
from cloudidsd.model.bundle import load_bundle
from cloudidsd.replaying import replay_frames
from cloudidsd.zeek.files import find_logs
from cloudidsd.zeek.reading import ZeekReader

LINES, ENTRIES = 200_000, 1_000_000
_CONN = {
    **{"proto": "tcp", "service": "ssl", "duration": 0.25, "orig_bytes": 900, "resp_bytes": 5200},
    **{"conn_state": "SF", "local_orig": "T", "local_resp": "F", "missed_bytes": 0, "history": "ShADadFf"},
    **{"orig_pkts": 11, "orig_ip_bytes": 1480, "resp_pkts": 9, "resp_ip_bytes": 5676},
}


def _address(number: int) -> str:
    return ".".join(map(str, ((11 << 24) + number).to_bytes(4)))


def _rows(log: str, count: int) -> Iterator[dict[str, object]]:
    """A hundred hosts call 20,000 servers, 100 times a second."""
    chance = Random(0)
    for number in range(count):
        server, is_conn = chance.randrange(20_000), log == "conn"
        row = {"ts": 1.7e9 + number / 100 * (1 if is_conn else 3), "uid": f"C{log}{number:012}"}
        row |= {"id.orig_h": f"10.0.0.{chance.randrange(100)}", "id.orig_p": chance.randrange(32_768, 60_000)}
        row |= {"id.resp_h": _address(server) if is_conn else "10.0.1.2", "id.resp_p": 443 if is_conn else 53}
        lookup = {"proto": "udp", "trans_id": 7, "rtt": 0.01, "query": f"www.site{server}.example.com"}
        yield row | (_CONN if is_conn else lookup | {"qtype": 1, "rcode": 0, "answers": [_address(server)]})


def _write_logs(folder: Path, lines: int, *, as_json: bool) -> Path:
    folder.mkdir()
    for log, count in (("conn", lines * 3 // 4), ("dns", lines // 4)):
        with (folder / f"{log}.log").open("w") as file:
            if not as_json:
                print("#fields", *next(_rows(log, 1)), sep="\t", file=file)
            for row in _rows(log, count):
                cells = (each[0] if isinstance(each, list) else each for each in row.values())
                file.write((json.dumps(row) if as_json else "\t".join(map(str, cells))) + "\n")
    return folder


def _seconds(work: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    work(path)
    return time.process_time() - start


def main() -> None:
    logging.disable(logging.WARNING)
    bundle, chance = load_bundle("default"), Random(0)
    jobs: dict[str, Callable[[Path], object]] = {
        "read": lambda path: sum(1 for _ in ZeekReader(find_logs([path]))),
        "replayed": lambda path: replay_frames(ZeekReader(find_logs([path])), bundle),
    }
    with tempfile.TemporaryDirectory() as scratch:
        jobs["replayed"](_write_logs(Path(scratch, "warm"), 1000, as_json=False))
        for form in ("TSV", "JSON"):
            logs = _write_logs(Path(scratch, form), LINES, as_json=form == "JSON")
            for name, job in jobs.items():
                print(f"{form}, {name}: {LINES / _seconds(job, logs):,.0f} lines a second", flush=True)
        entries = {
            "addresses": lambda: _address(chance.getrandbits(30)),
            "domains": lambda: f"0.0.0.0 {chance.getrandbits(56):x}.example",
        }
        (path := Path(scratch, "list")).write_text("")
        read_list(path)
        for name, entry in entries.items():
            path.write_text("".join(f"{entry()}\n" for _ in range(ENTRIES)))
            print(f"{ENTRIES:,} {name}: {_seconds(read_list, path):.2f} s")


if __name__ == "__main__":
    main()
