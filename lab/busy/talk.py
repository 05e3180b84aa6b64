"""Many connections that follow one script, each with its own addresses, clock and sequence numbers.

    talk.connect().say(CLIENT, 300).say(SERVER, talk.between(500, 90_000))
    polite, rude = talk.split(0.9)
    polite.close(CLIENT)
    rude.send(CLIENT, "RA")
    packets = talk.packets()

An argument is one value, or an array with a value for each connection of the part that it is given to.
"""

import copy
from typing import Self

import numpy as np

from cloudidsd.decode.packets import ICMP, ICMPV6, TCP, UDP
from lab.busy.packets import BODY, WORDS, Packets, finish, ip_size, join, seen, write_ip, write_length

CLIENT, SERVER = 0, 1
ERRORS = {
    "port": ((3, 3), (1, 4)),
    "host": ((3, 1), (1, 3)),
    "filter": ((3, 13), (1, 1)),
    "ttl": ((11, 0), (3, 0)),
}
"""ICMP's type and code, for IPv4 and IPv6."""
_FLAGS = "FSRPAU"
_SYN, _RST, _PSH, _ACK = 2, 4, 8, 16
_SYN_OPTIONS = (0x020405B4, 0x0402080A, 1, 0, 0x01030307)  # MSS, SACK, timestamps, window scale
_TIMESTAMPS = 0x0101080A
_MSS, _LARGEST_FRAME, _FIRST_FLIGHT = 1400, 64_400, 14_000
_MOST_FRAMES = 48  # of one message, where offload's largest frames allow it
_BACK_TO_BACK = 1e-5


class Talk:
    def __init__(self, rng, at, ends, ports, protocol: int, *, home: int, rtt, loss=0.0, offload: int = 1):
        """`ends` and `ports` are the client's and the server's. The sensor is at the side `home`."""
        count = len(at)
        self.rng, self.protocol, self.loss, self.offload = rng, protocol, loss, offload
        self.rows = np.arange(count)
        self.ends = [np.broadcast_to(end, (count, 2)) for end in ends]
        self.ports = [np.broadcast_to(port, count).astype(np.uint32) for port in ports]
        self.syn_options = 20
        """Bytes of options on the client's SYN: 20 from a real stack, 4 from nmap, 0 from a raw socket."""
        self._header = ip_size(ends[home] if count else np.zeros((1, 2)))
        self._now = np.array(at, float)
        self._lag = np.empty((2, count))
        self._lag[home], self._lag[1 - home] = rng.uniform(2e-5, 1.5e-4, count), rtt
        self._home = home
        self._last = np.full(count, -1, np.int8)
        self._next = rng.integers(0, 1 << 32, (2, count))
        self._steps: list[tuple] = []
        self._errors: list[Packets] = []

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which) -> Self:
        part = copy.copy(self)
        part.rows = self.rows[which]
        return part

    @property
    def now(self) -> np.ndarray:
        return self._now[self.rows]

    @property
    def rtt(self) -> np.ndarray:
        return self._lag[1 - self._home][self.rows]

    def split(self, share) -> tuple[Self, Self]:
        chosen = self.rng.random(len(self)) < share
        return self[chosen], self[~chosen]

    def some(self, share) -> Self:
        return self[self.rng.random(len(self)) < share]

    def between(self, low: float, high: float) -> np.ndarray:
        """A value for each connection, as likely in one decade as in another."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), len(self)))

    def wait(self, seconds) -> Self:
        self._now[self.rows] += seconds
        return self

    def until(self, time) -> Self:
        self._now[self.rows] = np.maximum(self.now, time)
        return self

    def send(self, side: int, flags: str = "", size=0, *, back=0, shut: bool = False) -> Self:
        """One packet. It starts `back` sequence numbers early, as a repeat or a keepalive does."""
        if len(rows := self.rows):
            size = np.asarray(size, np.int64)
            time, seq, ack = self._turn(side), 0, 0
            if self.protocol == TCP:
                numbers = self._next[side]
                seq = numbers[rows] - back
                if size.any() or "S" in flags or "F" in flags:
                    numbers[rows] = np.maximum(seq + back, seq + size + ("S" in flags or "F" in flags))
                ack = self._next[1 - side][rows] if "A" in flags else 0
            bits = sum(1 << _FLAGS.index(letter) for letter in flags)
            self._note(rows, side, time, bits, size, seq, ack, shut)
        return self

    def say(self, side: int, size, speed: float = 2e7) -> Self:
        """A message of any size, with slow start, loss, and acknowledgements for all but its end."""
        size = np.broadcast_to(np.asarray(size, np.int64), len(self))
        self[size <= _MSS].send(side, "PA" * (self.protocol == TCP), size[size <= _MSS])
        if (is_long := size > _MSS).any():
            self[is_long]._stream(side, size[is_long], speed)
        return self

    def _stream(self, side: int, size: np.ndarray, speed: float) -> None:
        is_tcp = self.protocol == TCP
        segments = np.maximum(self.offload, size // (_MOST_FRAMES * _MSS)) if is_tcp else np.ones_like(size)
        step = np.minimum(segments * _MSS, _LARGEST_FRAME)
        counts = -(-size // step)
        ends = counts.cumsum()
        owner = np.repeat(np.arange(len(self)), counts)
        place = np.arange(ends[-1]) - (ends - counts)[owner]
        rows, step, rtt = self.rows[owner], step[owner], self.rtt[owner]
        before = place * step
        left = size[owner] - before
        part, is_last = np.minimum(step, left), left <= step
        time = self._turn(side)[owner] + np.floor(np.log2(1 + before / _FIRST_FLIGHT)) * rtt + before / speed
        seq, theirs = self._next[side][rows] + before, self._next[1 - side][rows]
        self._note(rows, side, time, _ACK | _PSH * is_last, part, seq, theirs)
        self._now[self.rows] = time[ends - 1]
        self._next[side][self.rows] += size
        told = np.flatnonzero(~is_last & ((place % 2 == 1) | (step > _MSS)))
        answered = time[told] + self._lag[1 - side][rows[told]]
        self._note(
            rows[told], 1 - side, answered, _ACK, 0 if is_tcp else 35, theirs[told], (seq + part)[told]
        )
        lost = self.rng.integers(len(rows), size=self.rng.binomial(len(rows), self.loss))
        again = time[lost] + 1.2 * rtt[lost]
        self._note(rows[lost], side, again, _ACK, part[lost], seq[lost], theirs[lost])
        np.maximum.at(self._now, rows[lost], again)

    def connect(self) -> Self:
        self.send(CLIENT, "S")
        lossy, clean = self.split(self.loss)
        clean.send(SERVER, "SA")
        if self._home == SERVER:
            lossy.send(SERVER, "SA")
        lossy.wait(1).send(CLIENT, "S", back=1).send(SERVER, "SA", back=int(self._home == SERVER))
        return self.send(CLIENT, "A")

    def repeat(
        self, side: int, flags: str, times, size=0, *, first: float = 1.0, growth: float = 2.0
    ) -> Self:
        """Sends the latest packet again, with back-off."""
        times = np.broadcast_to(times, len(self))
        for number in range(int(times.max(initial=0))):
            part = self[times > number]
            part.wait(min(first * growth**number, 120) * self.rng.uniform(1, 1.04, len(part)))
            part.send(side, flags, size, back=size + ("S" in flags or "F" in flags))
        return self

    def fail(self, dropped, repeats=0) -> Self:
        """An attempt that is refused, or where `dropped`, goes unanswered and is repeated."""
        dropped = np.broadcast_to(dropped, len(self))
        self.send(CLIENT, "S")
        self[~dropped].send(SERVER, "RA")
        self[dropped].repeat(CLIENT, "S", np.broadcast_to(repeats, len(self))[dropped])
        return self

    def close(self, side: int) -> Self:
        return self.send(side, "FA").send(1 - side, "FA").send(side, "A")

    def bounce(self, error: str, about: int = CLIENT, router: np.ndarray | None = None) -> Self:
        """An ICMP error about the latest packet of a side, from the other side or from a router."""
        if not len(self):
            return self
        time = self._turn(1 - about)
        order = seen(time)
        if len(rows := self.rows[order]):
            header, is_v6 = self._header, self._header == 40
            src, dst = self.ends[about][rows], self.ends[1 - about][rows]
            slots, end = np.zeros((len(rows), WORDS), ">u4"), BODY + 2 + header // 4
            teller = dst if router is None else np.broadcast_to(router, (len(self), 2))[order]
            write_ip(slots, teller, src, ICMPV6 if is_v6 else ICMP)
            kind, code = ERRORS[error][is_v6]
            slots[:, BODY] = kind << 24 | code << 16
            write_ip(slots, src, dst, self._number, end)
            write_length(slots, header, 40, end)
            slots[:, end] = self._first_word(about)[rows]
            packets = finish(
                time[order], slots, header, header + 16, header + 48, about == SERVER, time.min()
            )
            self._errors.append(packets)
        return self

    def packets(self) -> Packets:
        """All that any part has sent since the last call."""
        sizes = [len(step[0]) for step in self._steps]
        time = np.concatenate([np.zeros(0), *(step[1] for step in self._steps)])
        columns = np.empty((len(time), 6), np.uint32)
        for step, end, size in zip(self._steps, np.cumsum(sizes), sizes, strict=True):
            for column, values in enumerate((step[0], *step[2:])):
                columns[end - size : end, column] = values
        order = seen(time)
        parts = [self._encode(time[order], columns.take(order, 0), time.min(initial=np.inf)), *self._errors]
        self._steps.clear()
        self._errors.clear()
        return join(parts)

    def _turn(self, side: int) -> np.ndarray:
        """When this side's next packet passes the sensor."""
        rows = self.rows
        time = self._now[rows] + np.where(self._last[rows] == 1 - side, self._lag[side][rows], _BACK_TO_BACK)
        self._now[rows], self._last[rows] = time, side
        return time

    def _note(self, rows, side, time, bits, size, seq, ack, shut=False) -> None:
        self._steps.append((rows + side * len(self._now), time, bits, size, seq, ack, 0 if shut else 502))

    @property
    def _number(self) -> int:
        return ICMPV6 if self.protocol == ICMP and self._header == 40 else self.protocol

    def _first_word(self, side: int) -> np.ndarray:
        if self.protocol == ICMP:
            return np.full(len(self._now), ((8, 0), (128, 129))[self._header == 40][side] << 24)
        return self.ports[side] << 16 | self.ports[1 - side]

    def _encode(self, time: np.ndarray, columns: np.ndarray, begins: float) -> Packets:
        sender, bits, size, seq, ack, window = np.ascontiguousarray(columns.T)
        count = len(self._now)
        patterns = np.zeros((2, count, WORDS), ">u4")
        for side in (CLIENT, SERVER) if count else ():
            write_ip(patterns[side], self.ends[side], self.ends[1 - side], self._number)
            patterns[side, :, BODY] = self._first_word(side)
            patterns[side, :, BODY + 5] = _TIMESTAMPS
        slots, header = patterns.reshape(-1, WORDS).take(sender, 0), 8
        if self.protocol == TCP:
            has_timestamps = self.syn_options == len(_SYN_OPTIONS) * 4
            header = np.where(bits & _RST, 20, 20 + 12 * has_timestamps).astype(np.uint32)
            syns = np.flatnonzero(bits & _SYN)
            header[syns] = 20 + np.where(bits[syns] & _ACK, max(self.syn_options, 4), self.syn_options)
            window[syns], slots[syns, BODY + 5 : BODY + 10] = 64_240, _SYN_OPTIONS
            window[bits & _RST > 0] = 0
            slots[:, BODY + 1], slots[:, BODY + 2] = seq, ack
            slots[:, BODY + 3] = header << 26 | bits << 16 | window
        else:
            slots[:, BODY + 1] = (
                size + 8 if self.protocol == UDP else self.ports[CLIENT][sender % count]
            ) << 16
        return finish(time, slots, self._header, header, size + header, sender < count, begins)
