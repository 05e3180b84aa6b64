"""Lines of any format to exchanges."""

import numpy as np

from cloudidsd.decode.addresses import IPV4_MAPPED, UNSPECIFIED, address_halves
from cloudidsd.decode.packets import TCP
from cloudidsd.decode.trust import address_ranges
from cloudidsd.host.logs import access, caddy, requests, sshd
from cloudidsd.host.logs.formats import Format, Lines
from cloudidsd.incidents.site import Site
from cloudidsd.jit import Array
from cloudidsd.protocols import exchanges as x
from cloudidsd.tables import new_seed


class LogParser:
    def __init__(self) -> None:
        self.lines = self.unreadable = 0
        self._seed = new_seed()
        self._site: Site | None = None

    def warm_up(self) -> None:
        for compiled in (Format.ACCESS, Format.CADDY):
            self.parse(Lines(compiled, 0, b""), Site(), 0)

    def parse(self, lines: Lines, site: Site, written_by: int) -> Array:
        """`written_by` is a time soon after the last line, which tells the year where a log does not."""
        if site is not self._site:
            self._site, self._proxies, self._servers = site, address_ranges(site.proxies), _servers(site)
        if lines.format in (Format.ACCESS, Format.CADDY):
            split = access.split if lines.format is Format.ACCESS else caddy.split
            data, fields, unreadable = split(lines.text)
            rows = requests.rows_of(data, fields, self._proxies, self._seed)
            unreadable += len(fields) - len(rows)
        elif lines.format is Format.JOURNAL:
            rows, unreadable = sshd.from_journal(lines.text)
        else:
            rows, unreadable = sshd.from_syslog(lines.text, written_by)
        self.lines += lines.text.count(b"\n")
        self.unreadable += unreadable
        is_ipv4 = (rows["src_high"] == 0) & (rows["src_low"] >> 32 == IPV4_MAPPED >> 32)
        rows["dst_high"], rows["dst_low"] = self._servers[is_ipv4.astype(int)].T
        rows["origin"], rows["protocol"], rows["id"] = x.HOST_LOG, TCP, lines.log
        rows["start"] = rows["last"] = rows["asked_at"] = rows["time"]
        return rows


def _servers(site: Site) -> Array:
    """Logs do not name the server. It is our first single address, if possible of the client's version."""
    ours = [each for each in (*site.home_networks, *site.machine.own) if each.num_addresses == 1]
    ours = [each for each in ours if not (each.is_loopback or each.is_link_local)]
    chosen = []
    for version, unknown in ((6, UNSPECIFIED[1]), (4, UNSPECIFIED[0])):
        fitting = [each for each in ours if each.version == version] or ours
        chosen.append(address_halves(str(fitting[0].network_address) if fitting else unknown))
    return np.array(chosen, np.int64)
