import re
from ipaddress import ip_network

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloudidsd.daemon.config import MAX_FILE_SIZE, _keys, load_config
from cloudidsd.daemon.settings import Config
from cloudidsd.daemon.shipped import shipped_text
from cloudidsd.errors import InputError
from cloudidsd.incidents.site import PRIVATE_NETWORKS

EXAMPLE = shipped_text("config.toml")
UNCOMMENTED = re.sub(r"^#(?=[\w\[])", "", EXAMPLE, flags=re.MULTILINE)
KEYS = list(_keys(msgspec.inspect.type_info(Config)))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.fixture
def load(tmp_path):
    def load(main, options=None, **drop_ins):
        (tmp_path / "config.toml").write_bytes(main if isinstance(main, bytes) else main.encode())
        (tmp_path / "config.d").mkdir(exist_ok=True)
        for name, text in drop_ins.items():
            (tmp_path / "config.d" / name.replace("_", ".")).write_text(text)
        return load_config(tmp_path / "config.toml", options)

    return load


def test_the_example_shows_every_key_with_its_default(load):
    assert load(EXAMPLE) == Config()
    shown = load(UNCOMMENTED)
    assert shown.suppress and shown.alerts.sinks
    without_samples = msgspec.structs.replace(shown.alerts, sinks={})
    assert msgspec.structs.replace(shown, suppress=(), lists={}, alerts=without_samples) == Config()
    assert [key for key in KEYS if not re.search(rf"\b{key.rpartition('.')[2]}( =|]|\.)", UNCOMMENTED)] == []


def test_drop_ins_apply_in_order_and_the_command_line_last(load):
    config = load(
        'model = "a"\n[capture]\ninterfaces = ["eth0"]\nfilter = "tcp"\n[[suppress]]\nport = 1',
        {"model": "z"},
        b_toml='[capture]\ninterfaces = ["b"]\n[[suppress]]\nport = 3',
        a_toml='model = "b"\n[capture]\ninterfaces = ["a"]\n[[suppress]]\nport = 2',
        c_toml_bak="not read",
    )
    assert (config.model, config.capture.interfaces, config.capture.filter) == ("z", ("b",), "tcp")
    assert [entry.port for entry in config.suppress] == [1, 2, 3]


def test_a_secret_may_stand_in_a_drop_in_of_its_own(load):
    config = load('[alerts.sinks.a]\ntype = "webhook"', a_toml='alerts.sinks.a.url = "http://127.0.0.1/x"')
    assert config.alerts.sinks["a"].url == "http://127.0.0.1/x"


def test_the_site_defaults_to_our_addresses_and_private_tunnels(load):
    own = (ip_network("192.0.2.1"),)
    site = load("").site.site(own, ())
    assert (site.home_networks, site.tunnel_sources) == (own, PRIVATE_NETWORKS)
    site = load('[site]\nhome_networks = ["10.0.0.0/8"]\ntunnel_sources = []').site.site(own, ())
    assert (site.home_networks, site.tunnel_sources) == ((ip_network("10.0.0.0/8"),), ())


def test_a_suppression_ends_at_a_date_or_a_time(load):
    config = load("suppress = [{port = 1, until = 1970-01-01T00:01:00Z}, {port = 1, until = 1970-01-11}]")
    exact, day = (entry.suppression().until / 1e9 for entry in config.suppress)
    assert exact == 60 and abs(day - 10 * 86_400) <= 14 * 3600


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[capture]\ninterface = []", "capture: unknown key `interface`; is it `capture.interfaces`?"),
        ("proxies = []", "unknown key `proxies`; is it `site.proxies`?"),
        ("[Capture]", "unknown key `Capture`; is it `capture`?"),
        ('[capture]\ninterfaces = "eth0"', "capture.interfaces: Expected `array`, got `str`"),
        ("[capture]\nbuffer_megabytes = 0", "capture.buffer_megabytes: Expected `int` >= 1"),
        ('[site]\nproxies = ["proxy.test"]', "site: `proxies`: 'proxy.test' does not appear to be"),
        ('[[suppress]]\ntarget = "10.0.0.5/24"', "`target`: 10.0.0.5/24 has host bits set"),
        ("[[suppress]]", "suppress (entry 1): this would silence everything"),
        ('[[suppress]]\nkind = "scan"', "`kind`: 'scan' is none of syn_flood"),
        ('[[suppress]]\nport = 1\nuntil = "soon"', "`until` takes a date"),
        ('[metrics]\nlisten = "9464x"', "metrics: `listen`"),
        ("[detection]\nguesses = 2", "detection.guesses: Expected `int` >= 6"),
        ("[storage]\nkeep_days = true", "storage.keep_days: Expected `int`, got `bool`"),
        ("model = default", "is not valid TOML: Invalid value (at line 1, column 9)"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        ("#" * (MAX_FILE_SIZE + 1), "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_refused_with_its_file_and_key(load, text, message):
    with pytest.raises(InputError, match=rf"config\.d/b\.toml.*{re.escape(message)}"):
        load("", a_toml='model = "a"', b_toml=text, c_toml='model = "c"')


def test_files_as_editors_save_them(load):
    assert load(UNCOMMENTED.replace("\n", "\r\n").encode("utf-8-sig")) == load(UNCOMMENTED)
    with pytest.raises(InputError, match="is not UTF-8"):
        load(UNCOMMENTED.encode("utf-16"))


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_config(tmp_path / "gone.toml")


def loads_or_is_refused_in_one_line(folder, content):
    (folder / "fuzzed.toml").write_bytes(content)
    try:
        assert isinstance(load_config(folder / "fuzzed.toml"), Config)
    except InputError as error:
        assert str(error).isprintable() and "fuzzed.toml" in str(error)


@seeded
@given(st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 9), st.binary(max_size=4)), max_size=4))
def test_any_damage_to_the_text(tmp_path_factory, edits):
    content = bytearray(re.sub(r"(?m)^#.*\n", "", UNCOMMENTED).encode())
    for at, size, new in edits:
        content[at % len(content) : at % len(content) + size] = new
    loads_or_is_refused_in_one_line(tmp_path_factory.getbasetemp(), content)


ATOMS = st.one_of(
    st.text(max_size=12).map(lambda text: msgspec.json.encode(text).decode()),
    st.integers().map(str),
    st.sampled_from(["true", "nan", "-inf", "0001-01-01", "9999-12-31T23:59:59", "12:00:00", "{}", '"[::"']),
)


@seeded
@given(st.sampled_from(KEYS), ATOMS | st.lists(ATOMS, max_size=2).map(lambda items: f"[{','.join(items)}]"))
def test_any_value_under_any_key(tmp_path_factory, key, value):
    text = f"{key} = {value}"
    if key.startswith("suppress."):
        text = "[[suppress]]\n" + text.removeprefix("suppress.") + "\nport = 1" * (key != "suppress.port")
    loads_or_is_refused_in_one_line(tmp_path_factory.getbasetemp(), text.encode())
