import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudidsd.sinks.nats.messages import Envelope, LaterFormatError, read_envelope, sensor_of, subject_of
from tests.findings import example, incident


def test_an_envelope_comes_back_whole_and_may_have_new_fields():
    envelope = Envelope(
        incidents=[incident(attacker="2001:db8::1", examples=(example(),), details={"misses": 9})]
    )
    assert read_envelope(msgspec.json.encode(msgspec.to_builtins(envelope) | {"new": 1})) == envelope


@pytest.mark.parametrize(
    "fields",
    [
        *({"id": text} for text in ("../../etc/passwd", "A" * 16, "0" * 16 + "\n")),
        *({"attacker": text} for text in ("example.com", "fe80::1%<b>", "1.2.3.04", "1.2.3.4\0", "")),
        *({"kind": "a\0b"}, {"kind": "x" * 5000}, {"last_seen": 1 << 63}, {"first_seen": -1}),
        *({"target_port": 70_000}, {"protocol": 256}, {"confidence": float("nan")}, {"priority": "urgent"}),
    ],
    ids=lambda fields: ascii(fields)[:30],
)
def test_what_the_log_could_not_store_or_show_is_refused(fields):
    with pytest.raises(ValueError) as caught:
        read_envelope(msgspec.json.encode(Envelope(incidents=[incident(**fields)])))
    assert not isinstance(caught.value, LaterFormatError)


@pytest.mark.parametrize(
    "fields",
    [
        *({"src_ip": "example.com"}, {"dest_ip": "fe80::1%<b>"}, {"src_port": -1}, {"dest_port": 70_000}),
        *({"protocol": 256}, {"start": -1}, {"start": 1 << 63}, {"src_bytes": -1}, {"dst_bytes": 1 << 63}),
        {"state": None},
    ],
    ids=ascii,
)
def test_a_malformed_example_is_refused_wherever_it_stands(fields):
    for examples in ((example(**fields),), (example(), example(**fields))):
        with pytest.raises(ValueError) as caught:
            read_envelope(msgspec.json.encode(Envelope(incidents=[incident(examples=examples)])))
        assert not isinstance(caught.value, LaterFormatError)


@pytest.mark.parametrize("data", [b"", b"{}", b"\xff", b'{"format": 1, "x": ' + b"[" * 100_000], ids=len)
def test_other_bytes_are_refused(data):
    with pytest.raises(ValueError):
        read_envelope(data)


def test_a_later_format_is_told_from_damage():
    with pytest.raises(LaterFormatError):
        read_envelope(b'{"format": 2, "incidents": "something else"}')


@given(
    st.text(st.characters(categories=("L", "N", "P", "S")) | st.sampled_from(" .*>"), min_size=1, max_size=20)
)
def test_any_name_makes_a_plain_subject_and_comes_back(name):
    subject = subject_of(name)
    assert all(subject.split(".")) and not set(subject) & set(" *>") and sensor_of(subject) == name


def test_a_host_name_stays_readable_and_a_control_character_is_no_name():
    assert subject_of("web-1.eu.example.com") == "cloudidsd.web-1.eu.example.com"
    with pytest.raises(ValueError):
        sensor_of("cloudidsd.a%00b")
