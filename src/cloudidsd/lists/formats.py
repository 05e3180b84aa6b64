"""Tables, JSON and untidy lines, as lines that hold one entry each."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from cloudidsd.errors import InputError

_COLUMNS = (
    "ioc_value", "ioc", "indicator", "cidr", "dst_ip", "dstip", "ip_address", "ipaddress", "ip", "address",
    "network", "ip_prefix", "domain", "hostname", "host", "url", "value",
)  # fmt: skip
"""The names of the columns and keys that hold entries. Others may name reporters and references."""
_HEAD_LINES = 50
_JSON = re.compile(r'\s*(\{|\[\s*["{\]])')
_TOR_EXIT = re.compile(r"^ExitAddress (\S+)", re.MULTILINE)
_IP = r"(?:\d+(?:\.\d+){3}|[\da-f]*:[\da-f]*:[\da-f:.]*)"
_ADDRESS = re.compile(rf"\[?{_IP}\]?(?::\d+|/\d+|-{_IP})?", re.IGNORECASE)
_SPAN = re.compile(rf"({_IP})(?: *[-\u2013] *|\t(?=\S+\t\d+\b))({_IP})", re.IGNORECASE)
_TIME = re.compile(r"\d\d?:\d\d:\d\d(\.\d+)?")
_URL = re.compile(r"[a-z]+://(?P<host>[^/?#]+)(?P<path>.*)", re.IGNORECASE)
_REMARK = re.compile(r"(?:\s|(?<=\d))#.*|\s(;|//).*")
_GAP = re.compile(r"""[\s,;"']+""")
_DEFANGED = re.compile(r"[\[(]([.:])[\])]")
_NAME = re.compile(r"[\w*-]*(\.[\w-]+)+\.?")


def is_structured(head: str) -> bool:
    return bool(_JSON.match(head) or _TOR_EXIT.search(head) or _header(head))


def structured_entries(content: str) -> Iterator[str]:
    if _JSON.match(content):
        yield from _strings(_decoded(content), is_wanted=True)
    elif header := _header(content):
        line, delimiter, columns = header
        rows = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)
        try:
            for row in rows:
                if rows.line_num > line and row and not row[0].startswith("#"):
                    yield from (row[column] for column in columns if column < len(row))
        except csv.Error as error:
            raise InputError(f"is not valid CSV at line {rows.line_num:,}: {error}") from error
    else:
        yield from _TOR_EXIT.findall(content)


def _key(name: str) -> str:
    return name.strip("#\"' \t\r").lower().replace(" ", "_")


def _header(content: str) -> tuple[int, str, list[int]] | None:
    """Its line's number, the delimiter, and the columns that hold entries. It may be a comment."""
    for number, line in enumerate(content.split("\n", _HEAD_LINES)[:_HEAD_LINES], 1):
        for delimiter in ",;\t":
            names = [_key(cell) for cell in line.split(delimiter)]
            is_prose = line.startswith("#") and (
                len(names) < 3 or " " in re.sub(r"[,;]\s*", "", line[2:].strip())
            )
            if columns := [] if is_prose else [at for at, name in enumerate(names) if name in _COLUMNS]:
                return number, delimiter, columns
        if _ADDRESS.fullmatch(first := _GAP.split(line.strip('" '))[0]) or _NAME.fullmatch(first):
            break
    return None


def _decoded(content: str) -> object:
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(content)
        return msgspec.json.Decoder().decode_lines(content)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}") from error


def _strings(value: object, *, is_wanted: bool) -> Iterator[str]:
    if isinstance(value, str) and is_wanted:
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, is_wanted=is_wanted)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _strings(each, is_wanted=_key(key) in _COLUMNS)


def tidied(line: str) -> list[str]:
    """The entries in a line that is more than one plain entry: all of its words, or else the likeliest."""
    line = _SPAN.sub(r"\1-\2", _REMARK.sub("", _DEFANGED.sub(r"\1", line)))
    words = [_plain(word) for word in _GAP.split(line) if word and word not in ("0.0.0.0", "127.0.0.1")]
    addresses = [word for word in words if _ADDRESS.fullmatch(word) and not _TIME.fullmatch(word)]
    if all(word in addresses or _NAME.fullmatch(word) for word in words):
        return words
    return addresses[:1] or words[:1]


def _plain(word: str) -> str:
    """A URL with a path may be one page of a shared site, so only its address would count."""
    if url := _URL.fullmatch(word):
        host = url["host"]
        word = (
            host if _ADDRESS.fullmatch(host) else host.partition(":")[0] if url["path"] in ("", "/") else "?"
        )
    with suppress(UnicodeError):
        return word if word.isascii() else word.encode("idna").decode()
    return word


def names_an_address(content: bytes) -> bool:
    """Tells a list whose headings are unknown from one that is empty."""
    return bool(re.search(rb"\d+(\.\d+){3}", content))
