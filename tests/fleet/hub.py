"""A test host with a real nats-server and PostgreSQL, to kill and start again, and collectors."""

import itertools
import os
import signal
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cloudidsd.fleet.postgres import Postgres
from cloudidsd.storage.database import StorageError
from cloudidsd.storage.incidents import CentralLog
from cloudidsd.storage.search import Search
from lab import servers
from lab.network import wait_until
from tests.daemon.running import COMMAND, scrape

_ports = itertools.count(20_000)
_NETNS_EXEC = 4  # the words of a command line that enter the host


def signed_certificate(host):
    """A folder with ca.crt, server.crt and server.key, made the shortest way: with no key usage."""
    folder = servers.workplace(host, "certificates")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {key} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"req {key} -subj /CN=server -addext subjectAltName=IP:{host.ipv4} -keyout server.key -out request",
        "x509 -req -in request -copy_extensions copy -CA ca.crt -CAkey ca.key -out server.crt",
    ):
        host.run("openssl", *command.split(), cwd=folder)
    return folder


class Nats:
    def __init__(self, host, settings=""):
        self.host, self.port = host, next(_ports)
        self.url = f"nats://{host.ipv4}:{self.port}"
        folder = servers.workplace(host, "nats")
        self._file = folder / "server.conf"
        self._file.write_text(f'port: {self.port}\njetstream {{ store_dir: "{folder}" }}\n{settings}\n')
        self.start()

    def start(self):
        self.process = servers.start(self.host, self.port, "nats-server", "--config", self._file)

    def kill(self):
        self.process.kill()
        self.process.wait()


class PostgresServer:
    def __init__(self, host, **options):
        self.host = host
        self.process = servers.postgres(host, **options)

    def url(self, name="postgres"):
        return f"postgresql://{servers.USER}:{servers.PASSWORD}@{self.host.ipv4}/{name}"

    @contextmanager
    def connect(self, url):
        with self.host.enter():
            database = Postgres(url)
        with closing(database):
            yield database

    def new_database(self):
        name = f"log{next(_ports)}"
        with self.connect(self.url()) as database:
            database.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def entries(self, url):
        with self.connect(url) as database:
            return list(CentralLog(database).search(Search()))

    def kill(self):
        """Every process of it at once, as a power cut would."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def start(self, *options):
        self.process = servers.start(self.host, 5432, *self.process.args[_NETNS_EXEC:], *options)
        wait_until(self._answers, "PostgreSQL")

    def _answers(self):
        with suppress(StorageError), self.connect(self.url()):
            return True


class Collector:
    def __init__(self, host, *arguments, config="", wait=True):
        self.host, self.port = host, next(_ports)
        folder = servers.workplace(host, "collector")
        (folder / "config.toml").write_text(config)
        self._log = folder / "log"
        self._command = [COMMAND, "collect", "--config", folder / "config.toml", *arguments]
        self._command += ["--metrics", f"127.0.0.1:{self.port}"]
        self.start()
        if wait:
            self.wait_for("the broker is connected")

    def start(self):
        with self._log.open("a") as log:
            self.process = self.host.spawn(*self._command, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def wait(self, condition, what, **options):
        def done():
            assert self.process.poll() is None, self.log
            return condition()

        wait_until(done, what, **options)

    def wait_for(self, text):
        self.wait(lambda: text in self.log, repr(text))

    def metric(self, *key):
        with suppress(ConnectionError):
            return scrape(self.host, self.port).get(key)

    def wait_for_metric(self, value, *key):
        self.wait(lambda: self.metric(*key) == value, f"{key} to be {value}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log
