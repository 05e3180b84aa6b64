"""Many clients at once, each from its own address, for traffic that no one program makes."""

import asyncio
import socket
import ssl
import struct
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from random import Random

from lab.network import Host
from lab.stage import require

VISIT_SECONDS = 120
AT_ONCE = 6000
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TRUSTING.check_hostname = False
TRUSTING.verify_mode = ssl.CERT_NONE  # The test hosts sign their own certificates.

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Visit = Callable[[], Awaitable[object]]


def arrivals(random: Random, rate: float, seconds: float) -> Iterator[float]:
    """The moments of independent arrivals."""
    moment = 0.0
    while moment < seconds:
        yield moment
        moment += random.expovariate(rate)


def evenly(rate: float, count: int) -> list[float]:
    return [n / rate for n in range(count)]


def swarm(
    host: Host,
    visit: Visit,
    moments: Iterable[float],
    *,
    least: float = 0.9,
    stop: threading.Event | None = None,
) -> None:
    """Starts a visit from `host` at each moment. Raises unless a share `least` of them succeed."""

    async def attempt(room: asyncio.Semaphore) -> None:
        try:
            await asyncio.wait_for(visit(), VISIT_SECONDS)
        except (OSError, EOFError) as error:
            failures.append(error)
        finally:
            room.release()

    async def play() -> int:
        clock, room, started = asyncio.get_running_loop().time, asyncio.Semaphore(AT_ONCE), 0
        began = clock()
        async with asyncio.TaskGroup() as visits:
            for moment in moments:
                await asyncio.sleep(began + moment - clock())
                if stop and stop.is_set():
                    break
                await room.acquire()
                visits.create_task(attempt(room))
                started += 1
        return started

    failures: list[Exception] = []
    with host.enter():
        total = asyncio.run(play())
    require(total and len(failures) <= (1 - least) * total, f"{len(failures)} of {total}: {failures[:1]}")


@asynccontextmanager
async def connect(
    target: str,
    port: int,
    source: str | None = None,
    *,
    tls: bool = False,
    reset: bool = False,
    wait: float = 20,
) -> AsyncIterator[Streams]:
    opening = asyncio.open_connection(
        target, port, local_addr=(source, 0) if source else None, ssl=TRUSTING if tls else None
    )
    reader, writer = await asyncio.wait_for(opening, wait)
    if reset:
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
    try:
        yield reader, writer
    finally:
        writer.close()
        with suppress(OSError):
            await writer.wait_closed()


async def knock(target: str, port: int, wait: float, *, reset: bool = False) -> bool:
    """Whether a port accepts a connection."""
    with suppress(OSError):
        async with connect(target, port, wait=wait, reset=reset):
            return True
    return False


def request(page: str, padding: int = 0, *, close: bool = False) -> bytes:
    headers = f"Host: lab.test\r\nCookie: {'c' * padding}\r\nConnection: {'close' if close else 'keep-alive'}"
    return f"GET /{page} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


async def fetch(
    streams: Streams, page: str, padding: int = 0, *, close: bool = False, status: int = 200
) -> None:
    reader, writer = streams
    writer.write(request(page, padding, close=close))
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(head.lower().partition(b"content-length:")[2].split()[0]))
    if int(head.split()[1]) // 100 != status // 100:
        raise ConnectionError(head.splitlines()[0])


def mqtt_hello(random: Random, *login: str) -> bytes:
    """A CONNECT packet, with a user's name and password if given."""
    texts = b"".join(len(text).to_bytes(2) + text.encode() for text in (random.randbytes(6).hex(), *login))
    body = b"\x00\x04MQTT\x04" + (b"\xc2" if login else b"\x02") + b"\x00\x3c" + texts
    return b"\x10" + bytes([len(body)]) + body


def datagram_socket(target: str, source: str | None = None) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in target else socket.AF_INET, socket.SOCK_DGRAM)
    if source:
        made.bind((source, 0))
    return made


async def ask(target: str, port: int, question: bytes, source: str | None = None, wait: float = 3) -> bytes:
    """One datagram from a fresh port, and its answer."""
    with datagram_socket(target, source) as asking:
        asking.setblocking(False)
        asking.connect((target, port))
        asking.send(question)
        return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(asking, 65_535), wait)


DNS_A, DNS_TXT, DNS_AAAA = 1, 16, 28


def dns_query(random: Random, name: str = "", record: int = 0) -> bytes:
    """A query that allows a 4,096-byte answer; by default for a random name, which may not exist."""
    name = (
        name or f"{random.randbytes(random.randint(2, 14)).hex()}.{random.choice(['test'] * 9 + ['invalid'])}"
    )
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    question = labels + struct.pack("!xHH", record or random.choice((DNS_A, DNS_A, DNS_AAAA)), 1)
    edns = struct.pack("!xHH6x", 41, 4096)
    return random.randbytes(2) + struct.pack("!5H", 0x0100, 1, 0, 0, 1) + question + edns
