"""A daemon on a test host, and traffic for it."""

import http.client
import json
import signal
import socket
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from lab.network import wait_until

COMMAND = Path(sys.executable).with_name("cloudidsd")
COLD_START = 300
PORT = 9999


def scrape(host, port=9464):
    """Each sample by its name, followed by its labels' values if it has any."""
    with host.enter(), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    return {
        (sample.name.removeprefix("cloudidsd_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def total(samples, name):
    values = [value for key, value in samples.items() if key[0] == name]
    assert values, f"there is no metric {name}"
    return sum(values)


def datagrams(host, address, count, port=PORT):
    with host.enter(), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for _ in range(count):
            sender.sendto(b"test", (address, port))


def nmap(attacker, target):
    attacker.run("nmap", "-n", "-Pn", "-sS", "--max-retries=0", "--host-timeout=30s", target.ipv4)


def meta(alert, key):
    return alert["alert"]["metadata"][key][0]


def parties(alert):
    return meta(alert, "kind"), alert["src_ip"], alert["dest_ip"]


def seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


class Daemon:
    def __init__(self, host, *arguments, config="", sabotage="", **options):
        """`sabotage` is Python that runs in the daemon's process before it starts."""
        self.host = host
        self.state, self.config = host.folder / "state", host.folder / "config.toml"
        self._log = host.folder / "daemon.log"
        self.config.write_text(config)
        script = f"{sabotage}\nfrom cloudidsd.cli import main\nmain()"
        command = [sys.executable, "-c", script] if sabotage else [COMMAND]
        command += ["run", "--state-dir", self.state, "--config", self.config, *arguments]
        with self._log.open("w") as log:
            self.process = host.spawn(*command, stderr=log, **options)
        self.wait_for("; state in ", timeout=COLD_START)

    @property
    def log(self):
        return self._log.read_text()

    def wait(self, condition, what, **options):
        def done():
            ended = self.process.poll() is not None
            met = condition()
            assert met or not ended, self.log
            return met

        wait_until(done, what, **options)

    def wait_for(self, text, times=1, **options):
        self.wait(lambda: self.log.count(text) >= times, repr(text), **options)

    def metric(self, name):
        return total(scrape(self.host), name)

    def wait_for_metric(self, name, value):
        self.wait(lambda: self.metric(name) == value, f"{name} to be {value}")

    def alerts(self):
        eve = self.state / "eve.json"
        lines = eve.read_text().split("\n")[:-1] if eve.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for_alert(self, kind):
        self.wait(lambda: any(meta(alert, "kind") == kind for alert in self.alerts()), kind)
        return next(alert for alert in self.alerts() if meta(alert, "kind") == kind)

    def reload(self, config=None):
        if config is not None:
            self.config.write_text(config)
        answers = self.log.count("cloudidsd: reload")
        self.process.send_signal(signal.SIGHUP)
        self.wait_for("cloudidsd: reload", answers + 1)
        return self.log.rpartition("cloudidsd: reload")[2].partition("\n")[0]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(120) == 0, self.log
