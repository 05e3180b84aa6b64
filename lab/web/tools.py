"""Real tools at an nginx on a test host, as its access log tells of them."""

import functools
from pathlib import Path

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED
from cloudidsd.host.logs.parser import LogParser
from cloudidsd.host.logs.reading import read_logs
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import EXCHANGE
from lab import servers
from lab.network import Host, Network
from lab.stage import require

DIRB, WFUZZ = Path("/usr/share/dirb/wordlists"), Path("/usr/share/wfuzz/wordlist")
_MOST_WORDS = 1200
_FORM = "user=^USER^&password=^PASS^:F=Wrong"

# A command and its list of words.
PROBERS = {
    "ffuf": ("ffuf -s -w {words} -u {url}/FUZZ", DIRB / "common.txt"),
    "gobuster": ("gobuster dir -q -w {words} -x php,bak,txt -u {url}", DIRB / "small.txt"),
    "dirb": ("dirb {url} {words} -S -r", DIRB / "big.txt"),
    "dirb_scripts": ("dirb {url} {words} -S -r", DIRB / "vulns/cgis.txt"),
    "nmap": ("nmap -n -Pn -p80 --script http-enum {server}", DIRB / "small.txt"),
}
HELD_OUT_PROBERS = {
    "wfuzz": ("wfuzz -w {words} {url}/FUZZ", WFUZZ / "general/medium.txt"),
    "wfuzz_panels": ("wfuzz -w {words} {url}/FUZZ", WFUZZ / "general/admin-panels.txt"),
    "wfuzz_servers": ("wfuzz -w {words} {url}/FUZZ", WFUZZ / "vulns/weblogic.txt"),
}
_PASSWORDS = DIRB / "others/best110.txt"
GUESSERS = {
    "hydra_form": (f"hydra -I -l admin -P {{words}} {{server}} http-post-form /login:{_FORM}", _PASSWORDS),
    "hydra_query": (f"hydra -I -l admin -P {{words}} {{server}} http-get-form /login:{_FORM}", _PASSWORDS),
    "hydra_basic": ("hydra -I -l admin -P {words} {server} http-get /private", _PASSWORDS),
}
HELD_OUT_GUESSERS = {
    "ffuf_form": ("ffuf -s -w {words} -d user=admin&password=FUZZ -u {url}/login", _PASSWORDS),
    "medusa_basic": ("medusa -h {server} -u admin -P {words} -M http -m DIR:private", _PASSWORDS),
}


def site(host: Host, port: int = 80, *, tls: bool = False, more: str = "") -> Path:
    """Starts nginx with a login form and a private page, and returns its access log."""
    log, users = host.folder / f"access-{port}.log", host.folder / "users"
    users.write_text(f"{servers.USER}:{{PLAIN}}{servers.PASSWORD}\n")
    settings = (
        f"access_log {log} forwarded; location = /login {{ return 200 'Wrong password'; }}"
        f"location = /private {{ auth_basic lab; auth_basic_user_file {users};"
        f"try_files /small =404; }} {more}"
    )
    servers.nginx(host, port, tls=tls, settings=settings)
    return log


@functools.cache
def recording(command: str, wordlist: Path) -> Array:
    with Network() as network:
        server, client = network.host("server"), network.host("client")
        log, words = site(server), client.folder / "words"
        lines = wordlist.read_bytes().splitlines()
        words.write_bytes(b"\n".join(lines[:: 1 + len(lines) // _MOST_WORDS]) + b"\n")
        arguments = command.format(words=words, url=f"http://{server.ipv4}", server=server.ipv4).split()
        client.run("timeout", 100, *arguments, check=False, cwd=client.folder, errors="replace")
        rows = np.concatenate([np.zeros(0, EXCHANGE), *read_logs([log], Site(), LogParser())])
    require(len(rows) >= 50, f"{arguments[0]} made only {len(rows)} requests")
    rows["origin"] = rows["id"] = rows["dst_low"] = 0  # the parties of `lab.web.requests`
    rows["src_low"], rows["dst_port"] = IPV4_MAPPED + 1, 80
    return rows
