"""Lines of TSV or JSON to Arrow tables, which have the same columns whichever it was."""

import functools
import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cloudidsd.errors import InputError
from cloudidsd.incidents.wording import counted
from cloudidsd.units import SECOND
from cloudidsd.zeek.files import BLOCK, LOGS, LogFile, blocks

log = logging.getLogger(__name__)

_TEXT, _COUNT, _PORT, _SECONDS = pa.binary(), pa.uint64(), pa.uint16(), pa.float64()
_REQUIRED = {"ts": _SECONDS, "id.orig_h": _TEXT, "id.orig_p": _PORT, "id.resp_h": _TEXT, "id.resp_p": _PORT}
_OWN = {
    "conn": {
        "duration": _SECONDS,
        "ip_proto": _PORT,
        **dict.fromkeys(("proto", "service", "conn_state", "history"), _TEXT),
        **{f"{end}_{what}": _COUNT for end in ("orig", "resp") for what in ("bytes", "pkts", "ip_bytes")},
        "missed_bytes": _COUNT,
    },
    "dns": {
        "proto": _TEXT,
        "rtt": _SECONDS,
        "query": _TEXT,
        "qtype": _PORT,
        "rcode": _PORT,
        "answers": _TEXT,
    },
    "http": {
        **dict.fromkeys(("method", "host", "uri", "referrer", "user_agent", "username"), _TEXT),
        **dict.fromkeys(("request_body_len", "response_body_len", "status_code"), _COUNT),
        "resp_mime_types": _TEXT,
    },
    "ssl": dict.fromkeys(("server_name", "next_protocol"), _TEXT),
    "ssh": {"auth_success": pa.bool_(), "auth_attempts": _COUNT},
}
COLUMNS = {name: _REQUIRED | {"uid": _TEXT} | own for name, own in _OWN.items()}
_LISTS = ("answers", "resp_mime_types")
_IN_JSON: dict[pa.DataType, Any] = {
    **{_TEXT: str, pa.string(): str, pa.list_(_TEXT): list[str | None]},
    **{_COUNT: int, _PORT: int, _SECONDS: float, pa.bool_(): bool},
}
_LATEST = 7e9  # seconds since 1970 that still fit, with room to add to them
_HEADER = re.compile(rb"#.*\n?")
_GLANCE, _FEW_LINES = 2048, 64 << 10  # bytes
_SAMPLED_LINES = 32

Table = tuple[str, pa.Table]
"""A log's name and some of its rows. `ts` is in nanoseconds, and `time` is when a row's event was over."""


def tables(file: LogFile, on_progress: Callable[[int], None]) -> Iterator[Table]:
    parser = _parser(file)
    for block in blocks(file, on_progress):
        yield from parser.tables(block)
        if parser.is_foreign:
            return
    if parser.skipped:
        log.warning("%s: passed over %s, cut off or damaged", file.label, counted(parser.skipped, "line"))


def glance(file: LogFile) -> dict[str, int]:
    """The logs of its first rows, each with its earliest time."""
    end = file.head.find(b"\n", _GLANCE) + 1 or file.head.rfind(b"\n") + 1
    heads = _parser(file).tables(file.head[:end])
    return {name: pc.min(table["time"]).as_py() for name, table in reversed(list(heads)) if len(table)}


def _parser(file: LogFile) -> "_Parser":
    return _Json(file) if file.is_json else _Tsv(file)


class _Parser:
    def __init__(self, file: LogFile) -> None:
        self.file, self.skipped, self.is_foreign = file, 0, False

    def tables(self, block: bytes) -> Iterator[Table]:
        try:
            for name, table in self._parse(block):
                yield name, self._finished(name, table)
        except (pa.ArrowException, msgspec.DecodeError, UnicodeError, OverflowError, RecursionError) as error:
            if block.endswith(b"\n"):
                raise InputError(
                    f"{self.file.label} is not as Zeek writes it: {str(error)[:200]!r}"
                ) from error
            self.skipped += 1  # it is still being written

    def _parse(self, block: bytes) -> Iterator[Table]:
        raise NotImplementedError

    def _finished(self, name: str, table: pa.Table) -> pa.Table:
        start = table["ts"]
        if len(start) and (pc.max(start).as_py() or 0) > _LATEST:  # Zeek can also write milliseconds
            start = pc.divide(start, 1000)
        length = next((table[each] for each in ("duration", "rtt") if each in table.column_names), None)
        end = start if length is None else pc.add(start, pc.max_element_wise(length, 0.0))
        is_whole = pc.and_(pc.greater_equal(start, 0), pc.less(end, _LATEST))
        for column in _REQUIRED:
            is_whole = pc.and_(is_whole, table[column].is_valid())
        table = table.set_column(0, "ts", start).append_column("time", end)
        if not pc.all(is_whole, skip_nulls=False).as_py():
            self.skipped += len(table) - len(table := table.filter(is_whole))
        for position in (0, table.num_columns - 1):
            microseconds = pc.round(pc.multiply(table[position], 1e6)).cast(pa.int64())
            table = table.set_column(position, table.field(position).name, pc.multiply(microseconds, 1000))
        return table

    def _log_of(self, stated: str, fields: Collection[str]) -> str | None:
        """Corelight's reduced logs end in _red."""
        named = stated.removesuffix("_red") or self.file.path.name.partition(".")[0]
        if named in LOGS or stated:
            return named if named in LOGS else None
        return next((name for name, mark in LOGS.items() if mark in fields and "id.orig_h" in fields), None)

    def _check(self, name: str, fields: Collection[str]) -> None:
        if missing := [field for field in _REQUIRED if field not in fields]:
            raise InputError(f"{self.file.label} is a {name} log without {', '.join(missing)}")


def _dotted(field: str) -> str:
    """Sites may write id_orig_h."""
    return re.sub("^id_", "id.", field)


class _Tsv(_Parser):
    """A header may come again anywhere, as in files that were joined."""

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._separator = "\t"
        self._header: dict[str, list[str]] = {}

    def _parse(self, block: bytes) -> Iterator[Table]:
        at = 0
        while at < len(block):
            if line := _HEADER.match(block, at):
                self._note(line[0][1:].decode().rstrip("\r\n"))
                at = line.end()
                continue
            mark = block.find(b"#", at)  # a search for one byte is many times faster
            end = (mark > 0 and block.find(b"\n#", mark - 1) + 1) or len(block)
            rows, at = block[at:end], end
            fields = [_dotted(field.strip()) for field in self._header.get("fields", [])]
            if rows.isspace():
                continue
            if not fields:
                if "separator" in self._header:
                    raise InputError(f"{self.file.label} has no #fields line")
            elif name := self._log_of(self._word("path", ""), fields):
                yield name, self._read(name, fields, rows)

    def _note(self, line: str) -> None:
        if line.startswith("separator "):
            self._separator = line.removeprefix("separator ").strip().encode().decode("unicode_escape")
            self._header = {"separator": []}
            if len(self._separator) != 1:
                raise InputError(f"{self.file.label} has a #separator of more than one character")
        else:
            key, *words = line.split(self._separator)
            self._header[key] = words

    def _word(self, key: str, default: str) -> str:
        return next(iter(self._header.get(key, ())), default).strip()

    def _read(self, name: str, fields: list[str], rows: bytes) -> pa.Table:
        # Labelled data sets add columns, not always with the separator, and not always to the header.
        lines = filter(bytes.strip, rows[: 1 << 16].split(b"\n", _SAMPLED_LINES)[:_SAMPLED_LINES])
        widths = Counter(line.count(self._separator.encode()) + 1 for line in lines)
        width = max(widths, key=lambda each: (widths[each], each), default=0)
        width = width if rows.endswith(b"\n") and width >= len(_REQUIRED) else len(fields)
        fields = [*fields, *map(str, range(width))][:width]
        self._check(name, fields)
        unset = ["", self._word("unset_field", "-"), self._word("empty_field", "(empty)")]
        return csv.read_csv(
            pa.BufferReader(rows),
            csv.ReadOptions(column_names=fields, use_threads=False, block_size=2 * BLOCK),
            csv.ParseOptions(delimiter=self._separator, quote_char=False, invalid_row_handler=self._skip),
            csv.ConvertOptions(
                column_types=COLUMNS[name],
                include_columns=list(COLUMNS[name]),
                include_missing_columns=True,
                null_values=unset,
                strings_can_be_null=True,
                true_values=["T"],
                false_values=["F"],
            ),
        )

    def _skip(self, row: csv.InvalidRow) -> str:
        self.skipped += bool(row.text.strip())
        return "skip"


def _first_row(lines: bytes) -> dict[str, object]:
    return msgspec.json.decode(io.BytesIO(lines.lstrip()).readline(), type=dict)


@functools.lru_cache(len(LOGS))
def _decoder(columns: tuple[tuple[str, pa.DataType], ...]) -> msgspec.json.Decoder[msgspec.Struct]:
    """Arrow's own reader of JSON takes over half as long again."""
    fields = [
        (f"field_{place}", _IN_JSON[kind] | None, msgspec.field(name=name, default=None))
        for place, (name, kind) in enumerate(columns)
    ]
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, gc=False))


def _few_at_a_time(lines: bytes) -> Iterator[memoryview]:
    """So that their values are still in the processor's cache when they go into columns."""
    at = 0
    while at < len(lines):
        end = lines.find(b"\n", at + _FEW_LINES) + 1 or len(lines)
        yield memoryview(lines)[at:end]
        at = end


class _Json(_Parser):
    """Where rows name their log, in `_path`, one file may hold several."""

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._first: dict[str, object] = {}

    def _parse(self, block: bytes) -> Iterator[Table]:
        if not block or block.isspace():
            return
        self._first = first = self._first or _first_row(block)
        if "_path" not in first:
            name = self._log_of("", list(map(_dotted, first)))
            self.is_foreign = not name
            yield from [(name, self._read(name, block))] if name else ()
            return
        paths = set(re.findall(rb'"_path" *: *("\w+")', block))
        for path in sorted(paths):
            if name := self._log_of(path.decode().strip('"'), ()):
                own = re.compile(rb'"_path" *: *' + path).search
                lines = block if len(paths) == 1 else b"\n".join(filter(own, block.splitlines()))
                yield name, self._read(name, lines)

    def _read(self, name: str, lines: bytes) -> pa.Table:
        first = _first_row(lines)
        spelled = {_dotted(field): field for field in first}
        self._check(name, spelled)
        types = COLUMNS[name] | {each: pa.list_(_TEXT) for each in _LISTS if each in COLUMNS[name]}
        if is_iso := isinstance(first["ts"], str):
            types["ts"] = pa.string()
        decoder = _decoder(tuple((spelled.get(field, field), kind) for field, kind in types.items()))
        layout = pa.struct(types)
        rows = pa.concat_arrays(
            pa.array(list(map(msgspec.structs.astuple, decoder.decode_lines(some))), layout)
            for some in _few_at_a_time(lines)
        )
        columns = dict(zip(types, rows.flatten(), strict=True))
        if is_iso:
            nanoseconds = columns["ts"].cast(pa.timestamp("ns", "UTC")).cast(pa.int64())
            columns["ts"] = pc.divide(nanoseconds.cast(_SECONDS, safe=False), SECOND)
        for field in columns.keys() & _LISTS:
            columns[field] = pc.binary_join(columns[field], pa.scalar(b","))
        return pa.table(columns)
