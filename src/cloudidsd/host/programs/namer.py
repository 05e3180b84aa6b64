"""The process that may look into others, and the way to ask it. It answers with names, and nothing else."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Protocol, TypeVar

import msgspec

from cloudidsd.errors import InputError
from cloudidsd.host.helper import Helper
from cloudidsd.host.programs.processes import QUICK, THOROUGH, Processes
from cloudidsd.host.programs.sockets import Flow, Socket
from cloudidsd.incidents.incident import Program

NAMER = Helper("programs", "namer of programs")
NAMER_SOCKET = "/run/cloudidsd-programs/socket"
_LONGEST_LINE = 4 << 20
_PATIENCE_SECONDS, _RETRY_SECONDS = 1.0, 5.0


class _AboutSockets(msgspec.Struct, tag=True):
    sockets: Sequence[Socket]
    is_quick: bool

    def answer(self, processes: Processes) -> list[Program]:
        return processes.programs(self.sockets, QUICK if self.is_quick else THOROUGH)


class _AboutGuest(msgspec.Struct, tag=True):
    flows: Annotated[Sequence[Flow], msgspec.Meta(min_length=1)]
    is_handmade: bool
    age: float

    def answer(self, processes: Processes) -> list[Program]:
        return processes.guests(self.flows, self.is_handmade, self.age)


class _AboutTheYoung(msgspec.Struct, tag=True):
    namespace: str

    def answer(self, processes: Processes) -> list[tuple[Program, list[int]]]:
        return processes.young_holders(self.namespace)


_Answer = TypeVar("_Answer", covariant=True)


class _Question(Protocol[_Answer]):
    def answer(self, processes: Processes) -> _Answer: ...


_read_question = msgspec.json.Decoder(_AboutSockets | _AboutGuest | _AboutTheYoung).decode


def serve(daemon_account: str, on_ready: Callable[[], None], address: str = NAMER_SOCKET) -> None:
    NAMER.serve(address, daemon_account, on_ready, _attend)


def _attend(connection: socket.socket) -> None:
    processes = Processes()
    with contextlib.suppress(OSError, ValueError), connection, connection.makefile("rb") as stream:
        while line := stream.readline(_LONGEST_LINE):
            connection.sendall(msgspec.json.encode(_read_question(line).answer(processes)) + b"\n")


class Names:
    """Root looks for itself. Others ask the namer, and without one make do with the user and the unit."""

    def __init__(self, address: str = NAMER_SOCKET) -> None:
        self.waited = 0.0
        """Seconds spent on the namer's answers."""
        self._address = address
        self._processes = Processes()
        self._connection: socket.socket | None = None
        self._next_try = 0.0 if os.geteuid() else float("inf")

    def programs(self, sockets: Sequence[Socket], *, is_quick: bool = False) -> list[Program]:
        return self._answer(_AboutSockets(sockets, is_quick), list[Program]) if sockets else []

    def guests(self, flows: Sequence[Flow], is_handmade: bool, age: float) -> list[Program]:
        return self._answer(_AboutGuest(flows, is_handmade, age), list[Program])

    def young_holders(self, namespace: str) -> list[tuple[Program, list[int]]]:
        return self._answer(_AboutTheYoung(namespace), list[tuple[Program, list[int]]])

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _answer(self, question: _Question[_Answer], form: type[_Answer]) -> _Answer:
        if (began := time.monotonic()) >= self._next_try:
            try:
                self._connection = self._connection or NAMER.connect(self._address)
                self._connection.settimeout(_PATIENCE_SECONDS)
                self._connection.sendall(msgspec.json.encode(question) + b"\n")
                with self._connection.makefile("rb") as stream:
                    return msgspec.json.decode(stream.readline(_LONGEST_LINE), type=form)
            except (InputError, OSError, ValueError):
                self.close()
                self._next_try = time.monotonic() + _RETRY_SECONDS
            finally:
                self.waited += time.monotonic() - began
        return question.answer(self._processes)
