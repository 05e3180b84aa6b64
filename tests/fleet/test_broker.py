"""The sink and the collector against a real nats-server: security, limits and bad input."""

import base64
import binascii
import gc
import json
import ssl

import msgspec
import pytest
from nacl.signing import SigningKey

from cloudidsd.fleet.settings import CollectSettings
from cloudidsd.fleet.stream import Stream
from cloudidsd.sinks.base import SinkError
from cloudidsd.sinks.nats.broker import Broker
from cloudidsd.sinks.nats.sink import NatsSink
from cloudidsd.sinks.notice import notice_of
from cloudidsd.sinks.settings import NatsSettings
from lab.network import wait_until
from tests.conftest import ROOT
from tests.findings import incident, opened
from tests.fleet.hub import Collector, Nats, signed_certificate

SECRET = "s3cret-word"


def real(test):
    return pytest.mark.fleet(pytest.mark.network(test))


def notices(count=1, sensor="web-1", first=0):
    return [notice_of(opened(incident(first + number)), sensor) for number in range(count)]


@pytest.fixture
def inside(hub):
    with hub.enter():
        yield


@pytest.fixture(scope="module")
def certificates(hub):
    """The server's and a client's, each its own authority."""
    for name in ("server", "client"):
        request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = ("-out", hub.folder / f"{name}.crt", "-keyout", hub.folder / f"{name}.key")
        hub.run(*request.split(), "-addext", f"subjectAltName=IP:{hub.ipv4}", *files)
    return hub.folder


def refusal(sensor="web-1", **settings):
    with pytest.raises(SinkError) as caught:
        NatsSink(NatsSettings(**settings)).send(notices(sensor=sensor))
    assert SECRET not in str(caught.value)
    return str(caught.value)


@real
def test_tls_passwords_and_the_documented_permissions(hub, certificates, inside):
    example = (ROOT / "docs/fleet.md").read_text().split("```conf\n")[1].split("```")[0]
    users = example[example.index("authorization") :].replace("CHANGE-ME", SECRET)
    tls = f'cert_file: "{certificates}/server.crt", key_file: "{certificates}/server.key"'
    nats = Nats(hub, f'tls {{ {tls}, ca_file: "{certificates}/client.crt", verify: true }}\n{users}')
    good = {"url": nats.url.replace("nats:", "tls:"), "ca": f"{certificates}/server.crt", "password": SECRET}
    good |= {
        "certificate": f"{certificates}/client.crt",
        "key": f"{certificates}/client.key",
        "user": "web-1",
    }
    assert "start `cloudidsd collect`" in refusal(**good)

    stream = Stream(CollectSettings(broker=NatsSettings(**good | {"user": "collector"})))
    assert stream.fetch() == []
    NatsSink(NatsSettings(**good)).send(notices())
    assert "Authorization Violation" in refusal(**good | {"password": SECRET + "x"})
    assert "not trusted" in refusal(**good | {"ca": ""})
    assert refusal(**good | {"certificate": "", "key": ""})
    assert "permissions violation" in refusal("web-2", **good, timeout=5).lower()
    assert [message.subject for message in stream.fetch()] == ["cloudidsd.web-1"]


@real
def test_a_plain_openssl_authority_is_trusted_under_the_defaults_of_python_3_13(hub, inside, monkeypatch):
    def strict(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    own, other = signed_certificate(hub), signed_certificate(hub)
    nats = Nats(hub, f'tls {{ cert_file: "{own}/server.crt", key_file: "{own}/server.key" }}')
    url = nats.url.replace("nats:", "tls:")
    NatsSink(NatsSettings(url=url, ca=f"{own}/ca.crt")).check()
    assert "not trusted" in refusal(url=url, ca=f"{other}/ca.crt")
    assert "mismatch" in refusal(url=f"tls://127.0.0.1:{nats.port}", ca=f"{own}/ca.crt")


@real
def test_tls_is_never_given_up_for_plain_text(hub, inside):
    nats = Nats(hub, f'authorization {{ token: "{SECRET}" }}')
    assert "secure connection not available" in refusal(url=nats.url.replace("nats:", "tls:"), token=SECRET)
    NatsSink(NatsSettings(url=f"nats://127.0.0.1:{nats.port}", token=SECRET)).check()


def nkey(prefix, key):
    """NATS's text for a key."""
    checksum = binascii.crc_hqx(prefix + key, 0).to_bytes(2, "little")
    return base64.b32encode(prefix + key + checksum).decode().rstrip("=")


def jwt(keys, issuer, kind, **claims):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": public(keys, issuer), "sub": public(keys, kind), "name": kind, "iat": 1}
    body["nats"] = {"type": kind, "version": 2, **claims}
    head = {"typ": "JWT", "alg": "ed25519-nkey"}
    signed = b".".join(part(json.dumps(each).encode()) for each in (head, body))
    return (signed + b"." + part(keys[issuer].sign(signed).signature)).decode()


def public(keys, kind):
    return nkey(bytes([(ord(kind[0]) - ord("a")) << 3]), bytes(keys[kind].verify_key))


@real
def test_a_credentials_file_as_windows_saves_it(hub, inside, tmp_path):
    keys = {kind: SigningKey.generate() for kind in ("operator", "account", "user")}
    limits = {"subs": -1, "data": -1, "payload": -1}
    token, seed = jwt(keys, "account", "user", **limits), nkey(b"\x95\x00", bytes(keys["user"]))
    text = f"-----BEGIN NATS USER JWT-----\n{token}\n\n-----BEGIN USER NKEY SEED-----\n{seed}\n"
    (tmp_path / "user.creds").write_text(text, encoding="utf-8-sig", newline="\r\n")
    account = jwt(keys, "operator", "account", limits=limits | {"conn": -1})
    settings = f'operator: "{jwt(keys, "operator", "operator")}"\nresolver: MEMORY\njetstream: disabled\n'
    url = Nats(hub, f'{settings}resolver_preload {{ {public(keys, "account")}: "{account}" }}').url
    NatsSink(NatsSettings(url=url, credentials=str(tmp_path / "user.creds"))).check()
    assert "Authorization Violation" in refusal(url=url)


@pytest.mark.parametrize("key", ["ca", "certificate", "credentials"])
def test_a_wrong_file_is_refused_at_the_start(tmp_path, key):
    (tmp_path / "other").write_text(SECRET)
    for name, words in {"other": "holds something else", "missing": "No such file"}.items():
        with pytest.raises(SinkError, match=f"`{key}`.*{words}"):
            NatsSink(NatsSettings(url="tls://127.0.0.1", **{key: str(tmp_path / name)}))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": f"nats://me:{SECRET}@127.0.0.1"}, "`user` and `password`"),
        ({"url": "nats://192.0.2.1", "user": "me", "password": SECRET}, "tls://"),
        ({"url": "nats://192.0.2.1", "token": SECRET}, "tls://"),
        ({"url": "http://192.0.2.1"}, "nats:// or tls://"),
        ({"url": "nats://192.0.2.1:99999"}, "malformed"),
        ({"key": "/a.key"}, "`certificate`"),
    ],
)
def test_unsafe_or_broken_settings_are_refused(settings, words):
    with pytest.raises(msgspec.ValidationError, match=words) as caught:
        msgspec.convert(settings, NatsSettings)
    assert SECRET not in str(caught.value)


@real
def test_a_full_stream_refuses_and_keeps_what_it_has(hub, inside):
    settings = NatsSettings(url=f"nats://127.0.0.1:1, {Nats(hub).url}")  # the first server is down
    stream, sink = Stream(CollectSettings(broker=settings, stream_megabytes=1)), NatsSink(settings)
    stream.fetch()
    accepted = []
    with pytest.raises(SinkError, match="maximum bytes"):
        for number in range(20):
            sink.send(notices(200, first=200 * number))
            accepted.append(number)
    batch = stream.fetch()
    assert len(batch) == len(accepted) > 3
    stream.settle(batch, [])
    stream.fetch()
    sink.send(notices(200))


@real
@pytest.mark.parametrize(
    ("size", "count", "limits"),
    [(112_000, 1000, ""), (5_000_000, 3, "max_payload: 5000000"), (10, 2000, "")],
    ids=["large reports", "larger than a pull", "whole batches"],
)
def test_a_backlog_is_taken_once_and_in_bounded_pulls(hub, inside, size, count, limits):
    settings = NatsSettings(url=Nats(hub, limits).url)
    stream = Stream(CollectSettings(broker=settings))
    stream.fetch()

    async def publish(client):
        for _ in range(count):
            await client.jetstream(timeout=60).publish("cloudidsd.web-1", bytes(size))

    Broker(settings).call(publish, 120)
    taken = []
    for _ in range(count):
        batch = stream.fetch()
        assert len(batch) * size <= 5_000_000
        taken += [message.metadata.sequence.stream for message in batch]
        stream.settle(batch, [])
        if stream.caught_up:
            break
        if len(taken) == count:
            assert stream.fetch() == []
            break
    assert stream.caught_up and taken == list(range(1, count + 1))


@real
def test_a_pull_that_the_broker_refuses_is_a_fault_and_no_lull(hub, inside):
    settings = NatsSettings(url=Nats(hub).url)
    stream = Stream(CollectSettings(broker=settings))
    stream.fetch()

    async def tune(client):
        config = (await client.jsm().consumer_info("CLOUDIDSD", "collectors")).config.as_dict()
        request = {"stream_name": "CLOUDIDSD", "config": config | {"max_batch": 10}}
        await client.request(
            "$JS.API.CONSUMER.DURABLE.CREATE.CLOUDIDSD.collectors", json.dumps(request).encode(), 30
        )

    Broker(settings).call(tune, 30)
    with pytest.raises(SinkError, match="MaxRequestBatch"):
        stream.fetch()


@real
def test_a_sink_that_a_reload_drops_hangs_up(hub, inside):
    nats = Nats(hub)
    sink = NatsSink(NatsSettings(url=nats.url))
    sink.check()

    def connections():
        return hub.run("ss", "-Htn", "state", "established", f"dport = :{nats.port}").stdout

    assert connections()
    del sink
    gc.collect()
    wait_until(lambda: not connections(), "the connection to close")


@real
def test_a_bad_message_is_dropped_and_a_later_format_waits(hub, inside, tmp_path, cloudidsd):
    nats = Nats(hub)
    collector = Collector(hub, "--broker", nats.url, "--state-dir", tmp_path)

    async def publish(client):
        for body in (b"\xff\x1b[2J", b'{"format": 2}'):
            await client.jetstream().publish("cloudidsd.web-1", body)

    Broker(NatsSettings(url=nats.url)).call(publish, 30)
    NatsSink(NatsSettings(url=nats.url)).send(notices())
    for outcome in ("stored", "malformed", "later_format"):
        collector.wait_for_metric(1, "collector_messages_total", outcome)
    collector.wait_for_metric(1, "fleet_backlog")
    assert (
        json.loads(cloudidsd("alerts", "list", "--json", "--state-dir", tmp_path).stdout)["host"] == "web-1"
    )
    assert "another cloudidsd" in cloudidsd("collect", "--broker", nats.url, "--state-dir", tmp_path).stderr
    collector.stop()


@pytest.mark.parametrize(
    "url", [f"mysql://me:{SECRET}@x/y", f"postgresql://me:a@{SECRET}@x/y", f"postgresql://me:{SECRET}%zz@x/y"]
)
def test_a_malformed_database_url_is_refused_without_its_password(cloudidsd, url):
    done = cloudidsd("alerts", "list", "--database", url)
    assert done.returncode == 2 and "must be a URL" in done.stderr and SECRET not in done.stderr
