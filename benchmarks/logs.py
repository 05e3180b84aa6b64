"""python -m benchmarks.logs: lines of a busy site's access log in a CPU second, after start-up."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from cloudidsd.host.logs.merging import with_logs
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.reading import read_logs
from cloudidsd.incidents.site import Site
from cloudidsd.model.bundle import load_bundle
from cloudidsd.replaying import replay_frames

LINES, RATE, START = 400_000, 2000, 1_700_000_000
AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/128.0.0.0 Safari/537.36"
)
REFERRER = "https://shop.example/products/winter-sale"


def requests() -> Iterator[tuple[float, str, str, int, int]]:
    """Visitors who each make 40 requests, 2% of them for something that is missing."""
    chance = random.Random(0)
    for number in range(LINES):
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


def main() -> None:
    bundle, site = load_bundle(), Site()
    print("| Format | Parsed | Parsed and judged |\n|---|---|---|")
    for write in (combined, caddy):
        with tempfile.TemporaryDirectory() as folder:
            log, start = Path(folder, "log"), Path(folder, "start")
            log.write_text(text := "".join(write(*request) for request in requests()))
            start.write_text(text[: text.index("\n") + 1])
            replay_frames(with_logs((), read_logs([start], site, LogParser())), bundle)
            began = time.process_time()
            assert sum(map(len, read_logs([log], site, LogParser()))) == LINES
            parsed = time.process_time()
            assert not replay_frames(with_logs((), read_logs([log], site, LogParser())), bundle).incidents
            rates = (LINES / seconds for seconds in (parsed - began, time.process_time() - parsed))
            print(
                f"| {write.__name__} | {' | '.join(f'{round(rate, -3):,.0f}' for rate in rates)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
