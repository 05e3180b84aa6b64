"""The decoder's source run as plain Python (NUMBA_DISABLE_JIT=1), so that a fuzzer can see its branches.

Its arrays are replaced by stand-ins that store numbers as compiled code does, and refuse any index that is
out of range or negative. Each frame is an array of its own, so a read past its end is an error too.
"""

import functools
from types import SimpleNamespace

import numpy as np

from cloudidsd import tables
from cloudidsd.capture.frames import NO_TIME
from cloudidsd.decode import copies, decoder, fields, fragments
from cloudidsd.decode.addresses import EVERYWHERE
from cloudidsd.decode.trust import address_ranges

fields.widened = fragments.widened = int
copies.mix = fragments.mix = lambda *words: hash(words)
tables._unsigned = lambda number: int(number) % 2**64
tables._prefetch = tables._prefetch_start = lambda array, position: None
_SPACE = decoder.Decoder(EVERYWHERE)._space
_RANGES = address_ranges(EVERYWHERE)
_TRUSTED = [SimpleNamespace(**dict(zip(_RANGES.dtype.names, row, strict=True))) for row in _RANGES.tolist()]


def _stored(value, kind):
    if kind.kind == "b":
        return bool(value)
    half = 1 << (8 * kind.itemsize - 1) if kind.kind == "i" else 0
    return (int(value) + half) % (1 << 8 * kind.itemsize) - half


class Record:
    def __init__(self, kind):
        vars(self).update(dict.fromkeys(kind.names, 0), _kind=kind)
        vars(self).update({name: _new(kind[name]) for name in _compound_fields(kind)})

    def __setattr__(self, name, value):
        vars(self)[name] = _stored(value, self._kind[name])


@functools.cache
def _compound_fields(kind):
    return [name for name in kind.names if kind[name].shape or kind[name].names]


def _new(kind):
    if kind.shape:
        return Array(np.dtype((kind.base, kind.shape[1:])), kind.shape[0])
    return Record(kind) if kind.names else 0


def _assign(target, source):
    if isinstance(target, Array):
        target._items.clear()
        for at, value in source._items.items():
            target[at] = value
        return
    parts = {name: vars(target)[name] for name in _compound_fields(target._kind)}
    vars(target).update(vars(source), **parts)
    for name, part in parts.items():
        _assign(part, vars(source)[name])


class Array:
    def __init__(self, kind, length, items=()):
        self._kind, self._length, self._items = kind, length, dict(enumerate(items))

    def __len__(self):
        return self._length

    def __getitem__(self, at):
        if type(at) is tuple:
            return self[at[0]][at[1]]
        if at == slice(None):
            return self
        if type(at) is slice:
            assert at.stop is None and 0 <= at.start <= self._length
            return _Tail(self, int(at.start))
        if not 0 <= (at := int(at)) < self._length:
            raise IndexError(f"{at} is outside an array of {self._length}")
        if at not in self._items:
            self._items[at] = _new(self._kind)
        return self._items[at]

    def __setitem__(self, at, value):
        present = self[at]
        if type(at) is tuple:
            self[at[0]][at[1]] = value
        elif isinstance(present, Record | Array):
            _assign(present, value)
        else:
            self._items[int(at)] = _stored(value, self._kind)


class _Tail:
    def __init__(self, whole, start):
        self._whole, self._start = whole, start

    def __getitem__(self, at):
        assert at >= 0
        return self._whole[self._start + at]

    def __setitem__(self, at, value):
        assert at >= 0
        self._whole[self._start + at] = value


def blank(part):
    return Array(part.dtype, len(part)) if isinstance(part, np.ndarray) else type(part)(*map(blank, part))


def decode_strictly(frames):
    """Takes pairs of link type and frame. Returns how many packets they made."""
    space, total = blank(_SPACE)._replace(trusted=_TRUSTED), 0
    for link_type, data in frames:
        # An odd length stands for a frame that was longer on the wire.
        size = {"captured": len(data), "length": len(data) + len(data) % 2 * 1000}
        frame = SimpleNamespace(time=NO_TIME, offset=0, link_type=link_type, **size)
        done, count = decoder._decode(space, Array(np.dtype("u1"), len(data), data), [frame], NO_TIME)
        assert done == 1 and count <= decoder.MOST_FROM_ONE_FRAME
        for packet in (space.packets[number] for number in range(count)):
            assert packet.payload >= 0 and packet.length >= 0
            assert not packet.header_length or 0 < packet.header_length <= len(data) - packet.header_at
        total += count
    return total
