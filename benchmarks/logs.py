"""`replay` of Zeek's logs and of access logs, and the reading of threat lists."""

import json
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import zeek
from benchmarks.loads import ONE_CONNECTION
from benchmarks.measure import CLOUDIDSD, MEMORY_TARGET, Bench, Cost, measure
from benchmarks.page import against, megabytes, table

_LINES, _FEW_LINES, _LINES_A_SECOND = 1_000_000, 1000, 300_000
RATE, START = 2000, 1_700_000_000
AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/128.0.0.0 Safari/537.36"
)
REFERRER = "https://shop.example/products/winter-sale"


def requests(lines: int) -> Iterator[tuple[float, str, str, int, int]]:
    """Visitors who each make 40 requests, 2% of them for something that is missing."""
    chance = random.Random(0)
    for number in range(lines):
        visitor, item = number // 40 + chance.randrange(500), chance.randrange(5000)
        target = chance.choice(
            (f"/static/img/{item}.jpg", f"/products/item-{item}?ref=home", f"/js/{item % 20}.js")
        )
        status = 404 if chance.random() < 0.02 else 200
        yield START + number / RATE, f"64.{visitor % 250}.{visitor // 250}.7", target, status, 500 + 7 * item


def combined(moment: float, client: str, target: str, status: int, size: int) -> str:
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(moment))
    return f'{client} - - [{stamp}] "GET {target} HTTP/2.0" {status} {size} "{REFERRER}" "{AGENT}"\n'


def caddy(moment: float, client: str, target: str, status: int, size: int) -> str:
    headers = {"User-Agent": [AGENT], "Referer": [REFERRER], "Accept": ["*/*"], "Cookie": ["REDACTED"]}
    request = {
        "remote_ip": client,
        "remote_port": "40000",
        "method": "GET",
        "uri": target,
        "headers": headers,
    }
    entry = {"level": "info", "ts": moment, "logger": "http.log.access", "request": request, "status": status}
    return json.dumps(entry | {"size": size, "resp_headers": {"Content-Type": ["image/jpeg"]}}) + "\n"


def _access_log(write: Callable[..., str], path: Path, lines: int) -> tuple[object, ...]:
    with path.open("w") as file:
        file.writelines(write(*request) for request in requests(lines))
    return "--log", path


def _zeek_logs(path: Path, lines: int, *, as_json: bool) -> tuple[object, ...]:
    return tuple(zeek.write_logs(path, lines, as_json=as_json).iterdir())


def _threat_list(capture: Path, entry: Callable[[], str], path: Path, lines: int) -> tuple[object, ...]:
    path.write_text("".join(f"{entry()}\n" for _ in range(lines)))
    return capture, "--list", path


def read_logs(bench: Bench) -> str:
    def cost_of(write: Callable[[Path, int], tuple[object, ...]], lines: int) -> Cost:
        given = write(bench.new_folder() / "input", lines)
        run = partial(measure, CLOUDIDSD, "replay", *given, "--json", "--state-dir")
        if lines == _FEW_LINES:
            run(bench.new_folder() / "state")  # it may have to compile
        return bench.median(lambda: run(bench.new_folder() / "state"))

    bits, listed = (
        random.Random(0).getrandbits,
        partial(_threat_list, bench.library.capture(ONE_CONNECTION).path),
    )
    inputs = {
        "Zeek, TSV": partial(_zeek_logs, as_json=False),
        "Zeek, JSON": partial(_zeek_logs, as_json=True),
        "Access log, combined": partial(_access_log, combined),
        "Access log, Caddy": partial(_access_log, caddy),
        "List of addresses": partial(listed, lambda: zeek.address(bits(30))),
        "List of domains": partial(listed, lambda: f"0.0.0.0 {bits(56):x}.example"),
    }
    lines, rows = round(_LINES * bench.scale), []
    for title, write in inputs.items():
        start_up, cost = cost_of(write, _FEW_LINES), cost_of(write, _FEW_LINES + lines)
        rate = lines / (cost.cpu - start_up.cpu)
        speed = against(f"{round(rate, -3):,.0f}", rate >= _LINES_A_SECOND)
        speed = speed if rate > 0 else "too short to tell"
        resident = against(megabytes(cost.resident), cost.resident <= MEMORY_TARGET)
        rows.append([title, f"{lines:,}", speed, resident])
    return table(["Input", "Lines", "Lines for each CPU second", "Peak resident MB"], rows)
