import csv
import gzip
import logging
import random
import tracemalloc

import numpy as np
import pytest

from cloudidsd.errors import InputError
from cloudidsd.training import kdd, tables
from cloudidsd.training.manifest import read_manifest
from cloudidsd.training.readers import kdd_features, read_datasets
from tests.training.rows import NAMES, as_csv, cells, traffic

DATA = traffic(40)
CLEAN = as_csv(DATA)
HEADER, BODY = CLEAN.split("\n", 1)
KDD_ROWS = [[*row[:9], *"0" * 13, *row[9:]] for row in cells(DATA)]
KDD = "".join(",".join(row) + "\n" for row in KDD_ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "rows.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_datasets([path], **options)

    return read


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def with_cell(line, name, text):
    rows = [row.split(",") for row in CLEAN.splitlines()]
    rows[line - 1][rows[0].index(name)] = text
    return "\n".join(map(",".join, rows))


SAVINGS = {
    "as it is": lambda text: text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "padding": lambda text: text.replace(",", " , "),
    "semicolons and decimal commas": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "upper case": str.upper,
    "quotes": lambda text: each_line(text, lambda line: '"' + line.replace(",", '","') + '"'),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n  \n"),
    "a title": lambda text: "Traffic, count of 2024, week 3\n# exported\n\n" + text,
    "a trailing separator": lambda text: each_line(text, lambda line: line + ","),
    "typed values": lambda text: text.replace("tcp", "tcp.").replace("udp", "\uff55dp"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("text", [CLEAN, KDD], ids=["header", "kdd layout"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_files_as_people_save_them(read, text, saving):
    found = read(SAVINGS[saving](text)).select(NAMES)
    assert np.array_equal(found.X, DATA.X)
    assert (found.labels.tolist(), found.kinds.tolist()) == (DATA.labels.tolist(), DATA.kinds.tolist())
    assert found.vocabularies == DATA.vocabularies


@pytest.mark.parametrize(
    "text",
    [
        each_line(CLEAN, lambda line: ",".join(reversed(line.split(",")))),
        HEADER.replace("_", " ").title() + "\n" + BODY,
        "start,src_ip,proto," + HEADER + "\n" + each_line(BODY, lambda line: "17.5,10.0.0.1,tcp," + line),
        HEADER + "\n" + BODY.replace("\n", "\n" + HEADER + "\n", 1),
        ",".join(map(str, range(42))) + "\n" + KDD,
        KDD.replace("tcp", "b'tcp'").replace("normal", "b'normal.'"),
        KDD.replace("normal", "BENIGN").replace("\n", ",21\n"),
    ],
    ids=["reordered", "typed names", "identity", "joined", "pandas header", "bytes", "difficulty"],
)
def test_other_layouts(read, text, caplog):
    found = read(text).select(NAMES)
    assert np.array_equal(found.X, DATA.X)
    assert found.labels.tolist() == DATA.labels.tolist()
    assert not caplog.records


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell(7, "count", "many"), "row 7, count: 'many' is not a number"),
        (with_cell(3, "count", ""), "row 3, count: the cell is empty"),
        (with_cell(3, "src_bytes", "nan"), "row 3, src_bytes: 'nan' is not a finite number"),
        (with_cell(3, "src_bytes", "1e99"), "row 3, src_bytes: '1e99' is not a finite number"),
        (with_cell(4, "src_bytes", '"1,234"'), "row 4, src_bytes: '1,234' may hold decimals or thousands"),
        (with_cell(4, "src_bytes", "1.234"), "row 4, src_bytes: '1.234' may hold decimals or thousands"),
        (with_cell(4, "src_bytes", "1.000"), "row 4, src_bytes: '1.000' may hold decimals or thousands"),
        (with_cell(5, "flag", "9"), "row 5, flag: '9' is a number, but this column needs names"),
        (with_cell(9, "label", "norml"), "row 9, label: 'norml' is not a label; use normal, attack, dos"),
        (with_cell(9, "label", "\x1b[2J"), r"row 9, label: '\x1b[2J' is not a label"),
        (with_cell(9, "label", ""), "row 9 has no label"),
        (with_cell(6, "count", "1,2"), "row 6 has 30 columns, not 29"),
        (with_cell(6, "count", '"1'), "row 6 has 10 columns, not 29"),
        (with_cell(1, "land", "count"), "two columns are named count"),
        (with_cell(1, "label", "remark"), "no column named label"),
        (KDD[2:], "row 1, duration: "),
        (KDD + "0,tcp,http", "row 41 has 3 columns, not 42"),
        (HEADER, "a header but no rows"),
        ("", "found neither a header"),
        ("a,b\n1,2\n", "found neither a header"),
        (CLEAN.encode("utf-16"), "is not UTF-8 text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-30], "cut off"),
    ],
    ids=lambda value: value if len(value) < 70 and isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(read, text, message):
    with pytest.raises(InputError) as caught:
        read(text)
    assert message in str(caught.value)
    assert "rows.csv" in str(caught.value)
    assert str(caught.value).isprintable()


def test_unknown_services_and_flags_are_no_error(read, caplog):
    caplog.set_level(logging.INFO)
    found = read(CLEAN.replace("ssh", "quic").replace("REJ", "XX"))
    assert (found.vocabularies["service"][-1], found.vocabularies["flag"][-1]) == ("quic", "xx")
    assert "values of service that packets never yield: 'quic'" in caplog.text
    assert (
        len(read("service,label\n" + "".join(f"s{n},normal\n" for n in range(3000))).vocabularies["service"])
        == 1024
    )


def test_counts_that_are_all_written_with_three_decimals(read):
    assert read("land,count,label\n0.000,491.000,normal\n1.000,2.000,dos\n").X.tolist() == [[0, 491], [1, 2]]


def test_labels_of_every_sort(read):
    found = read("count,label\n1,Benign\n2,SYN flood\n3,neptune.\n4,r2l\n5,anomaly\n6,attack\n")
    assert found.labels.tolist() == ["normal", "dos", "dos", "r2l", "anomaly", "attack"]
    assert read("count,class\n1,normal\n2,anomaly\n").labels.tolist() == ["normal", "attack"]
    assert read("count,class,attack\n1,normal,\n2,anomaly,satan\n").kinds.tolist() == ["normal", "satan"]
    assert read("count,label\n1,\n2\n3,dos\n", labelled=False).labels.tolist() == ["", "", "dos"]
    with pytest.raises(InputError, match="row 2 is labelled both"):
        read("count,class,attack\n1,normal,satan\n")


def test_weights_groups_and_unknown_columns(read, caplog):
    found = read("count,land,cuont,weight,group,label\n1,0,5,0.5,a,normal\n2,0,5,2,b,dos\n")
    assert (found.weights.tolist(), found.groups.tolist()) == ([0.5, 2], ["a", "b"])
    assert "not features: 'cuont'" in caplog.text


def test_files_are_joined_by_name(tmp_path, caplog):
    (tmp_path / "a").write_text("service,count,land,label\nquic,1,0,normal\n")
    (tmp_path / "b").write_text("count,service,label\n2,mqtt,dos\n3,quic,dos\n")
    found = read_datasets([tmp_path / "a", tmp_path / "b"])
    assert cells(found) == [["quic", "1", "normal"], ["mqtt", "2", "dos"], ["quic", "3", "dos"]]
    assert "not every file has them: land" in caplog.text


def test_kdds_features_can_be_picked_from_ours(read):
    assert kdd_features(read("turns,hot,count,label\n1,2,3,dos\n")).features == ("hot", "count")


@pytest.mark.parametrize("background", ["harmless", "Harmless.", "\uff48armless"])
def test_a_manifests_words_as_people_type_them(tmp_path, background):
    (tmp_path / "rows").write_text(
        f"file,label,kind,background,expect\nrows,attack,syn_flood,{background},Twin."
    )
    (capture,) = read_manifest(tmp_path / "rows")
    assert capture.rest_is_harmless and capture.attacks[0].has_twin


def test_limits(read, monkeypatch):
    bomb = gzip.compress(b"0" * (50 << 20), 1)
    tracemalloc.start()
    with pytest.raises(InputError, match="row 1 is longer than 65,536"):
        read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    monkeypatch.setattr(tables, "MAX_LINES", 5000)
    with pytest.raises(InputError, match="more than 5,000 rows"):
        read(CLEAN + "\n" * 5000)


def test_mutated_files_are_read_or_refused(read):
    chance, outcomes = random.Random(0), []
    pieces = [
        b"",
        b",",
        b";",
        b'"',
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"-",
        b"e999",
        b"@attribute ",
        b"label",
        b" ",
    ]
    for _ in range(500):
        data = bytearray(chance.choice([CLEAN, KDD])[: chance.choice([400, 9000])].encode())
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(data))
            data[start : start + chance.choice([0, 1, 1, 20])] = chance.choice(pieces)
        try:
            outcomes.append(np.isfinite(read(bytes(data), labelled=chance.random() < 0.5).X).all())
        except InputError as error:
            assert str(error).isprintable()
    assert 10 < sum(outcomes) == len(outcomes) < 400


def test_every_layout_in_which_kdd_circulates(shared):
    forms = {path.name: read_datasets([path]) for path in (shared / "data/kdd/forms").iterdir()}
    assert {(len(form), form.features) for form in forms.values()} == {(300, kdd.COLUMNS)}
    reference = read_datasets([shared / "data/kdd/KDDTest+.txt.gz"])
    assert np.unique(reference.labels, return_counts=True)[1].tolist() == [7458, 9711, 2421, 2754, 200]
    for name in ("nsl_43col.txt", "nsl.arff", "kaggle_labels.csv", "excel_bom.csv", "cr_only.csv"):
        assert np.array_equal(forms[name].X, reference.X[:300])
        assert np.array_equal(forms[name].binary().labels, reference.binary().labels[:300])
    assert np.array_equal(forms["kaggle_class.csv"].labels, forms["two_labels_crlf.csv"].binary().labels)
    assert "neptune" in forms["two_labels_crlf.csv"].kinds


def test_kdd_facts_match_the_data_sets_own(shared):
    with (shared / "data/kdd/attack_categories.csv").open() as file:
        assert {r["label"]: r["category"] for r in csv.DictReader(file)} == kdd.CATEGORY_OF_ATTACK | {
            "normal": "normal"
        }
    lines = (shared / "data/kdd/kddcup.names").read_text().splitlines()
    assert tuple(line.split(":")[0] for line in lines if ":" in line) == kdd.COLUMNS
