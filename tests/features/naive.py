"""The windows as their definitions read: every answer is worked out anew from a list of all that happened."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from cloudidsd.units import HOUR, MINUTE, SECOND

PERIODS = {"2s": SECOND, "2m": MINUTE, "4h": 2 * HOUR}


@dataclass(frozen=True)
class Connection:
    """One that is over by the time that it is first reported."""

    start: int
    src: str
    src_port: int
    dst: str
    dst_port: int
    protocol: str
    service: str
    outcome: str
    state: str = "SF"
    packets: int = 1
    """From the source, as is `wire_bytes`."""
    wire_bytes: int = 0
    sent: int = 0
    received: int = 0
    server_closed: bool = False

    @property
    def failed(self):
        return self.outcome != "answered"

    @property
    def is_session(self):
        return self.protocol == "tcp" and not self.failed

    @property
    def reported(self):
        """At the fourth tick after its start. Ticks are counted from the first packet, at 0."""
        tick = SECOND // 10
        return (self.start // tick + 4) * tick


def _share(connections, test):
    return sum(map(test, connections)) / len(connections)


def _variety(connections, field):
    distinct = len({getattr(each, field) for each in connections})
    return distinct / len(connections) if distinct > 1 else 0


def kdd(history):
    """KDD's 19 window features for the last connection of `history`."""
    this = history[-1]
    recent = [each for each in history if this.start - each.start <= 2 * SECOND]
    host = [each for each in recent if each.dst == this.dst][-511:]
    service = [each for each in recent if each.service == this.service][-511:]
    dst_host = [each for each in history if each.dst == this.dst][-255:]
    dst_host_service = [each for each in dst_host if each.service == this.service]
    features = {
        "srv_diff_host_rate": _variety(service, "dst"),
        "dst_host_same_src_port_rate": _share(dst_host, lambda each: each.src_port == this.src_port),
        "dst_host_srv_diff_host_rate": _variety(dst_host_service, "src"),
    }
    for name, window in {
        "": host,
        "srv_": service,
        "dst_host_": dst_host,
        "dst_host_srv_": dst_host_service,
    }.items():
        features[f"{name}count"] = len(window)
        features[f"{name}serror_rate"] = _share(
            window, lambda each: each.state in ("S0", "S1", "S2", "S3", "SH")
        )
        features[f"{name}rerror_rate"] = _share(
            window, lambda each: each.state in ("REJ", "RSTO", "RSTR", "RSTOS0")
        )
        if "srv" not in name:
            features[f"{name}same_srv_rate"] = _share(window, lambda each: each.service == this.service)
            features[f"{name}diff_srv_rate"] = _variety(window, "service")
    return features


def _window(events, period):
    """Periods are counted from the first event, and afresh after a whole empty one. Keep the last two."""
    begins = oldest = events[0].reported
    for event in events:
        if event.reported - begins >= 2 * period:
            begins = oldest = event.reported
        elif event.reported - begins >= period:
            begins, oldest = begins + period, begins
    return [event for event in events if event.reported >= oldest]


def _misses(ever):
    """The failures at endpoints whose latest try was a miss too, or is not remembered."""
    tried, missed, misses = {}, {}, set()
    for each in ever:
        endpoint = each.dst, each.dst_port
        is_known = endpoint in tried and each.reported - tried[endpoint] < 2 * HOUR
        is_down = is_known and missed.get(endpoint, -1) < tried[endpoint]
        if each.outcome in ("unanswered", "refused") and not is_down:
            missed[endpoint] = each.reported
            misses.add(each.start)
        tried[endpoint] = each.reported
    return misses


def _is_probe(connection):
    return connection.failed or (connection.is_session and not connection.sent)


def _source(events, ever):
    misses = _misses(ever)
    failed = [each for each in events if each.failed]
    probes = list(filter(_is_probe, events))
    repeats = [
        a.src_port == b.src_port for a, b in itertools.pairwise(filter(_is_probe, ever)) if b in probes
    ]
    counts = {
        "connections": len(events),
        "packets": sum(each.packets for each in events),
        "misses": len({(each.dst, each.dst_port) for each in failed if each.start in misses}),
        "endpoints": len({(each.dst, each.dst_port) for each in events}),
        "hosts": len({each.dst for each in probes}),
        "ports": len({each.dst_port for each in probes}),
        "logins": sum(each.is_session and each.sent > 0 and each.dst_port == 22 for each in events),
    }
    subnets = {each.dst.rpartition(":" if ":" in each.dst else ".")[0] for each in probes}
    return counts | {
        "failed_share": len(failed) / len(events),
        "refused_share": _share(events, lambda each: each.outcome == "refused"),
        "miss_share": counts["misses"] / counts["endpoints"],
        "same_port_share": sum(repeats) / max(len(probes), 1),
        "retries": sum(each.start in misses for each in failed) / max(counts["misses"], 1),
        "misses_per_host": counts["misses"] / max(counts["hosts"], 1),
        "misses_per_port": counts["misses"] / max(counts["ports"], 1),
        "misses_per_subnet": counts["misses"] / max(len(subnets), 1),
    }


def _is_short(session):
    return session.sent > 0 and session.sent + session.received < 12_000


def _channel(events, ever):
    short, shorts_ever = (list(filter(_is_short, each)) for each in (events, ever))
    sizes = [(each.sent, each.received) for each in shorts_ever]  # these are either equal or far apart
    alike = sum(at > 0 and sizes[at] == sizes[at - 1] for at in range(len(sizes) - len(short), len(sizes)))
    return {
        "sessions": len(events),
        "packets": sum(each.packets for each in events),
        "short": len(short),
        "short_share": len(short) / len(events),
        "alike_share": alike / max(len(short), 1),
        "cut_off_share": _share(events, lambda each: each.server_closed),
        "turned_away": sum(each.server_closed and not each.received for each in events),
        "wasted_share": _share(events, lambda each: not each.sent),
    }


def _target(events, _):
    failed, loose = [each for each in events if each.failed], [each for each in events if not each.is_session]
    packets, size = sum(each.packets for each in loose), sum(each.wire_bytes for each in loose)
    sources, sessions = len({each.src for each in failed}), [each for each in events if each.is_session]
    return {
        **{
            name: sum(each.outcome == name for each in events)
            for name in ("unanswered", "refused", "half_open")
        },
        "connections": len(events),
        "failed": len(failed),
        "bare": sum(each.protocol == "tcp" for each in failed),
        "empty": sum(each.is_session and not each.sent for each in events),
        "empty_share": sum(not each.sent for each in sessions) / max(len(sessions), 1),
        "sources": sources,
        "packets": packets,
        "bytes": size,
        "failed_packets": sum(each.packets for each in failed),
        "failed_share": len(failed) / len(events),
        "source_share": sources / max(len(failed), 1),
        "tries": sum(each.packets for each in failed) / max(len(failed), 1),
        "packet_size": size / max(packets, 1),
    }


def windowed(connections):
    """For each connection in turn, the features of its source, channel and target."""
    events = defaultdict(list)
    for this in connections:
        owners = {("source", _source, this.protocol, this.src), ("target", _target, this.protocol, this.dst)}
        if this.is_session:
            owners.add(("channel", _channel, this.src, this.dst, this.dst_port))
        features = {}
        for key in owners:
            events[key].append(this)
            owner, describe = key[:2]
            for horizon, period in PERIODS.items():
                counts = describe(_window(events[key], period), events[key])
                features |= {f"{owner}_{name}_{horizon}": value for name, value in counts.items()}
        yield features
