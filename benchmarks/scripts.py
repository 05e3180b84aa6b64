"""Whole conversations with their bytes, as real clients and servers hold them."""

import struct
from random import Random
from typing import NamedTuple, Self

from cloudidsd.decode.packets import ACK, FIN, PSH, RST, SYN

CLIENT, SERVER = True, False
SITES = 5000

_MSS, _LONGEST_RECORD, _RECORD_TAG = 1448, 16_384, 17
_WORDS = (  # noqa: SIM905
    "shop news cloud media mail photo travel music sport bank home book game video market store map food "
    "health school city garden paper river stone light green north data search social metric"
).split()
_AGENTS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 "
    "Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/18.1 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
)
_FILES = (
    ("/products/{word}-{number}", "text/html; charset=utf-8"),
    ("/static/img/{word}/{number}.jpg", "image/jpeg"),
    ("/assets/{word}.js?v={number}", "application/javascript"),
    ("/api/v1/{word}?page={number}&sort=price", "application/json"),
)
_CIPHERS = bytes.fromhex("130113021303c02bc02fc02cc030cca9cca8c013c014009c009d002f0035")
_EXTENSIONS = {
    5: "0100000000", 10: "000811ec001d00170018", 11: "0100", 13: "001004030804040105030805050108060601",
    16: "000c02683208687474702f312e31", 18: "", 23: "", 27: "020002", 35: "", 43: "0403040303", 45: "0101",
    65281: "00",
}  # fmt: skip
_ALGORITHMS = (
    b"curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,diffie-hellman-group14-sha256",
    b"ssh-ed25519,ecdsa-sha2-nistp256,rsa-sha2-512,rsa-sha2-256",
    *[b"chacha20-poly1305@openssh.com,aes128-ctr,aes256-ctr,aes128-gcm@openssh.com"] * 2,
    *[b"umac-64-etm@openssh.com,hmac-sha2-256-etm@openssh.com,hmac-sha2-256"] * 2,
    *[b"none,zlib@openssh.com"] * 2,
    *[b""] * 2,
)


class Step(NamedTuple):
    by_client: bool
    flags: int
    data: bytes
    pause: float


class Script:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    def send(self, by_client: bool, flags: int = 0, data: bytes = b"", pause: float = 0) -> Self:
        self.steps.append(Step(by_client, flags, data, pause))
        return self

    def connect(self) -> Self:
        return self.send(CLIENT, SYN).send(SERVER, SYN | ACK).send(CLIENT, ACK)

    def say(self, by_client: bool, data: bytes, pause: float = 0) -> Self:
        """In full segments, of which every fourth is acknowledged on the way."""
        for number, at in enumerate(range(0, len(data), _MSS), 1):
            is_last = at + _MSS >= len(data)
            self.send(by_client, ACK | PSH * is_last, data[at : at + _MSS], 0 if at else pause)
            if number % 4 == 0 and not is_last:
                self.send(not by_client, ACK)
        return self

    def ask(self, question: bytes, answer: bytes, pause: float = 0, delay: float = 0) -> Self:
        return self.say(CLIENT, question, pause).say(SERVER, answer, delay)

    def close(self, pause: float = 0) -> Self:
        return self.send(CLIENT, FIN | ACK, pause=pause).send(SERVER, FIN | ACK).send(CLIENT, ACK)


def favourite(chance: Random, among: int) -> int:
    """By Zipf's law."""
    return int(among ** chance.random()) - 1


def site_name(site: int) -> str:
    rest, first = divmod(site, len(_WORDS))
    rest, second = divmod(rest, len(_WORDS))
    return f"{('www', 'api', 'cdn', 'static', 'app')[rest % 5]}.{_WORDS[first]}{_WORDS[second]}.com"


def site_address(site: int) -> int:
    return 0x40000001 + site * 0x10507


def _vector(data: bytes, width: int = 2) -> bytes:
    return len(data).to_bytes(width) + data


def _fetches(chance: Random, site: int) -> list[tuple[bytes, bytes]]:
    """Three requests on average. Bodies have a median of 2.5 kB and a long tail."""
    host, agent, fetches = site_name(site), chance.choice(_AGENTS), []
    cookie = f"Cookie: session={chance.randbytes(24).hex()}; theme=dark\r\n" * (chance.random() < 0.6)
    for _ in range(1 + int(chance.expovariate(0.4))):
        pattern, media = chance.choice(_FILES)
        path = pattern.format(word=chance.choice(_WORDS), number=favourite(chance, 3000))
        form = b'{"item":%d,"count":1}' % chance.randrange(3000) * ("json" in media and chance.random() < 0.3)
        request = (
            f"{'POST' if form else 'GET'} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: keep-alive\r\n"
            f"User-Agent: {agent}\r\nAccept: {media.partition(';')[0]},*/*;q=0.8\r\n"
            f"Referer: http://{host}/{chance.choice(_WORDS)}\r\nAccept-Encoding: gzip, deflate, br\r\n"
            f"Accept-Language: en-US,en;q=0.9\r\n{cookie}"
        ) + f"Content-Type: application/json\r\nContent-Length: {len(form)}\r\n" * bool(form)
        (status,) = chance.choices(("200 OK", "304 Not Modified", "404 Not Found"), (88, 10, 2))
        size = {"2": min(int(chance.lognormvariate(7.8, 1.3)), 500_000), "3": 0, "4": 153}[status[0]]
        reply = (
            f"HTTP/1.1 {status}\r\nServer: nginx\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
            f"Content-Type: {media}\r\nContent-Length: {size}\r\nConnection: keep-alive\r\n"
            f'ETag: "{chance.randbytes(8).hex()}"\r\nCache-Control: max-age=3600\r\n\r\n'
        )
        fetches.append((f"{request}\r\n".encode() + form, reply.encode() + chance.randbytes(size)))
    return fetches


def _browse(chance: Random, script: Script, fetches: list[tuple[bytes, bytes]]) -> Script:
    for number, (request, reply) in enumerate(fetches):
        pause = chance.expovariate(4) if number else 0
        script.ask(request, reply, pause, chance.expovariate(200)).send(CLIENT, ACK)
    return script.close(chance.uniform(0, 4))


def http(chance: Random, site: int) -> Script:
    return _browse(chance, Script().connect(), _fetches(chance, site))


def _sealed(chance: Random, size: int) -> bytes:
    sizes = (min(size - at, _LONGEST_RECORD) + _RECORD_TAG for at in range(0, size, _LONGEST_RECORD))
    return b"".join(b"\x17\3\3" + _vector(chance.randbytes(each)) for each in sizes)


def _hello(kind: int, random: bytes, ciphers: bytes, extensions: list[tuple[int, bytes]]) -> bytes:
    listed = b"".join(code.to_bytes(2) + _vector(body) for code, body in extensions)
    body = b"\3\3" + random[:32] + _vector(random[32:], 1) + ciphers + _vector(listed)
    return b"\x16\3" + bytes([2 * kind - 1]) + _vector(bytes([kind]) + _vector(body, 3))


def https(chance: Random, site: int) -> Script:
    """TLS 1.3. Half the clients send a post-quantum key, and so a hello of two segments."""
    group, offered, chosen = chance.choice(((b"\0\x1d", 32, 32), (b"\x11\xec", 1216, 1120)))
    extensions = [(code, bytes.fromhex(body)) for code, body in _EXTENSIONS.items()]
    extensions += [
        (0, _vector(b"\0" + _vector(site_name(site).encode()))),
        (51, _vector(group + _vector(chance.randbytes(offered)))),
        (65037, chance.randbytes(chance.randrange(186, 283, 32))),
    ]
    extensions = [each for each in extensions if each[0] not in chance.choice(((), (), (18, 27), (5, 35)))]
    chance.shuffle(extensions)
    grease, session = chance.randrange(16) * 0x1010 + 0x0A0A, chance.randbytes(32)
    ciphers = _vector(grease.to_bytes(2) + _CIPHERS) + b"\1\0"
    hello = _hello(1, chance.randbytes(32) + session, ciphers, [(grease, b""), *extensions])
    accepted = [(43, b"\3\4"), (51, group + _vector(chance.randbytes(chosen)))]
    change = b"\x14\3\3\0\1\1"
    answer = _hello(2, chance.randbytes(32) + session, b"\x13\1\0", accepted) + change + _sealed(chance, 2900)
    script = Script().connect().ask(hello, answer).say(CLIENT, change + _sealed(chance, 36))
    fetches = [(_sealed(chance, len(q)), _sealed(chance, len(a))) for q, a in _fetches(chance, site)]
    return _browse(chance, script, fetches)


def lookup(chance: Random, site: int) -> Script:
    """With EDNS. One name in twenty does not exist, and a third are aliases."""
    (kind,), exists = chance.choices((1, 28, 65), (60, 30, 10)), chance.random() > 0.05
    labels = (site_name(site) + ".lan" * (not exists)).encode().split(b".")
    question = b"".join(_vector(label, 1) for label in labels) + struct.pack("!BHH", 0, kind, 1)
    answers = [(5, b"\4edge\xc0\x0c")] * (exists and site % 3 == 0)
    for address in range(site_address(site), site_address(site) + (1 + site % 2) * exists):
        answers += {1: [(1, address.to_bytes(4))], 28: [(28, b"\x2a\4" + address.to_bytes(14))], 65: []}[kind]
    listed = b"".join(struct.pack("!HHHI", 0xC00C, each, 1, 300) + _vector(data) for each, data in answers)
    number, edns = chance.getrandbits(16), bytes.fromhex("00 0029 04d0 00000000 0000")
    query = struct.pack("!6H", number, 0x0100, 1, 0, 0, 1) + question + edns
    reply = struct.pack("!6H", number, 0x8180 if exists else 0x8183, 1, len(answers), 0, 1) + question
    return Script().send(CLIENT, 0, query).send(SERVER, 0, reply + listed + edns, chance.expovariate(500))


def _ssh_packet(message: bytes) -> bytes:
    padding = 4 + (-len(message) - 9) % 8
    return _vector(bytes([padding]) + message + bytes(padding), 4)


def _ssh_opening(chance: Random, client: bytes) -> Script:
    """Up to the first password or key. Sizes are those of ChaCha20-Poly1305."""
    noise, new_keys = chance.randbytes, _ssh_packet(b"\x15")
    offer = _ssh_packet(b"\x14" + noise(16) + b"".join(_vector(each, 4) for each in _ALGORITHMS) + bytes(5))
    reply = _ssh_packet(b"\x1f" + b"".join(_vector(noise(size), 4) for size in (51, 32, 83))) + new_keys
    script = Script().connect().ask(client + b"\r\n", b"SSH-2.0-OpenSSH_9.2p1 Debian-2+deb12u3\r\n", 0, 0.01)
    script.ask(offer, offer).ask(_ssh_packet(b"\x1e" + _vector(noise(32), 4)), reply, 0, 0.005)
    return script.say(CLIENT, new_keys).ask(noise(44), noise(44)).ask(noise(60), noise(52))


def ssh_session(chance: Random, _: int) -> Script:
    """A login with a key, and some commands."""
    script, noise = _ssh_opening(chance, b"SSH-2.0-OpenSSH_9.6p1"), chance.randbytes
    script.ask(noise(140), noise(100)).ask(noise(228), noise(28)).ask(noise(112), noise(628), 0, 0.05)
    for _ in range(chance.randrange(1, 30)):
        output = noise(36 + 8 * int(chance.lognormvariate(3.5, 1.5)))
        script.ask(noise(36 + 8 * chance.randrange(12)), output, chance.expovariate(0.5)).send(CLIENT, ACK)
    return script.close()


def ssh_guess(chance: Random, _: int) -> Script:
    script = _ssh_opening(chance, chance.choice((b"SSH-2.0-Go", b"SSH-2.0-libssh2_1.11.0")))
    for _ in range(chance.choice((1, 1, 1, 2, 3))):
        script.ask(chance.randbytes(84), chance.randbytes(52), 0, chance.uniform(1.5, 2.5)).send(CLIENT, ACK)
    return script.close()


def subscription(chance: Random, _: int) -> Script:
    """A protocol that nobody reads. It stays open, and speaks again after four minutes."""
    script, noise = Script().send(CLIENT, SYN).send(SERVER, SYN | ACK), chance.randbytes
    script.ask(noise(chance.randint(40, 120)), noise(chance.randint(20, 60)))
    return script.ask(noise(2), noise(2), chance.uniform(216, 264))


def probe(chance: Random, _: int) -> Script:
    """Half are refused, and half dropped."""
    script = Script().send(CLIENT, SYN)
    return script.send(SERVER, RST | ACK) if chance.random() < 0.5 else script
