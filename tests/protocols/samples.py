"""A conversation in each protocol, as steps of `Traffic.talk`. Every secret in them holds MARKER."""

import base64
import struct
from ipaddress import ip_address

MARKER = b"s3cr3tMARK"
WRONG, RIGHT = b"wrong" + MARKER, b"right" + MARKER
NOBODY = b"nobody" + MARKER


def vector(body, width=2):
    return len(body).to_bytes(width) + body


def codes(*numbers):
    return b"".join(number.to_bytes(2) for number in numbers)


def dns(name, kind=1, *, answers=None, result=0, ident=7):
    """A query, or with `answers` its reply. An answer is an address, or the data of a TXT record."""
    flags = 0x0100 if answers is None else 0x8180 | result
    message = codes(ident, flags, 1, len(answers or ()), 0, 0)
    message += b"".join(vector(label, 1) for label in name.split(b".")) + b"\0" + codes(kind, 1)
    for answer in answers or ():
        data = answer if isinstance(answer, bytes) else ip_address(answer).packed
        message += codes(0xC00C, 16 if data is answer else 1 if len(data) == 4 else 28, 1, 0, 60) + vector(
            data
        )
    return message


def hello(name=b"Example.org", alpn=(b"h2", b"http/1.1"), padding=0):
    """Chrome's, with the lists of the example in JA4's specification."""
    ciphers = codes(0x2A2A, 0x1301, 0x1302, 0x1303, 0xC02B, 0xC02F, 0xC02C, 0xC030, 0xCCA9, 0xCCA8, 0xC013)
    ciphers += codes(0xC014, 0x9C, 0x9D, 0x2F, 0x35)
    bodies = dict.fromkeys((0x1A1A, 0x1B, 0x33, 0x4469, 0x17, 0x2D, 5, 0x23, 0x12, 0xFF01, 0xB, 0xA), b"")
    bodies |= {0x15: bytes(padding), 0: vector(b"\0" + vector(name))}
    bodies[0x10] = vector(b"".join(vector(each, 1) for each in alpn))
    bodies[0x2B] = vector(codes(0x7A7A, 0x304, 0x303), 1)
    bodies[0xD] = vector(codes(0x403, 0x804, 0x401, 0x503, 0x805, 0x501, 0x806, 0x601))
    extensions = b"".join(codes(kind) + vector(body) for kind, body in bodies.items())
    body = b"\3\3" + bytes(32) + vector(bytes(32), 1) + vector(ciphers) + b"\1\0" + vector(extensions)
    return b"\x16\3\1" + vector(b"\1" + vector(body, 3))


def request(target=b"/", *headers, method=b"GET", body=b""):
    headers += (b"Content-Length: %d" % len(body),) * bool(body)
    return b"\r\n".join(
        [b"> %s %s HTTP/1.1" % (method, target), b"Host: Shop.test:8080", *headers, b"", body]
    )


def reply(status=200, *headers, body=b"hello"):
    return b"\r\n".join([b"< HTTP/1.1 %d X" % status, b"Content-Length: %d" % len(body), *headers, b"", body])


def basic(account, password):
    return b"Authorization: Basic " + base64.b64encode(account + b":" + password)


def form(body, kind=b"application/x-www-form-urlencoded"):
    return request(b"/login", b"Content-Type: " + kind, method=b"POST", body=body)


def ssh(sizes, client=b"OpenSSH_9.2p1", server=b"OpenSSH_9.2p1"):
    """`sizes` are of the segments after the key exchange, such as ">44 <44 >68 <52"; "+2" is a wait."""
    steps = [
        b"> SSH-2.0-%s\r\n" % client,
        b"< SSH-2.0-%s\r\n" % server,
        b"> " + bytes(1200),
        b"< " + bytes(1100),
    ]
    steps.append(b"> \0\0\0\x0c\x0a\x15" + bytes(10))
    for size in sizes.split():
        steps.append(
            f"wait {size[1:]}" if size[0] == "+" else size[:1].encode() + b" " + b"\xaa" * int(size[1:])
        )
    return steps


def lines(*texts):
    return [text + b"\r\n" for text in texts]


def _plain(account, password):
    return base64.b64encode(b"\0" + account + b"\0" + password)


def _array(*words):
    return b"> *%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def mysql(account, verdict):
    def packet(arrow, number, body):
        return arrow + len(body).to_bytes(3, "little") + bytes([number]) + body

    greeting, login = (
        packet(b"< ", 0, b"\n8.0.36\0" + bytes(60)),
        packet(b"> ", 1, bytes(32) + account + bytes(22)),
    )
    return [greeting, login, packet(b"< ", 2, b"\1\3"), packet(b"< ", 3, verdict)]


def postgresql(account, password, verdict):
    def sized(body):
        return struct.pack("!I", 4 + len(body)) + body

    start = sized(b"\0\3\0\0database\0shop\0user\0" + account + b"\0\0")
    steps = [b"> " + sized(struct.pack("!I", 80_877_103)), b"< N", b"> " + start, b"< R" + sized(b"\0\0\0\3")]
    return [*steps, b"> p" + sized(password + b"\0"), b"< " + verdict[:1] + sized(verdict[1:])]


def sip(number, account, nonce, status, next_nonce=b"", stale=b"false"):
    """A REGISTER and its reply."""
    identity = b"Call-ID: 7@phone\r\nCSeq: %d REGISTER\r\n" % number
    answer = b'Authorization: Digest username="%s", nonce="%s", response="%s"\r\n' % (account, nonce, MARKER)
    challenge = b'WWW-Authenticate: Digest realm="pbx", nonce="%s", stale=%s\r\n' % (next_nonce, stale)
    return [
        b"> REGISTER sip:pbx.test SIP/2.0\r\n" + identity + answer * bool(nonce) + b"\r\n",
        b"< SIP/2.0 %d X\r\n" % status + identity + challenge * bool(next_nonce) + b"\r\n",
    ]


LOGINS = {
    "ftp": lines(
        *(b"< 220-Hello\r\n220 there", b"> SYST", b"< 530 Log in first"),
        *(b"> USER " + NOBODY, b"< 331 Go on", b"> PASS " + WRONG, b"< 530 No"),
        *(b"> USER alice", b"< 331 Go on", b"> PASS " + RIGHT, b"< 230-Welcome\r\n230 In", b"> QUIT"),
    ),
    "smtp": lines(
        *(b"< 220 mail.test", b"> EHLO me", b"< 250-mail.test\r\n250 AUTH PLAIN LOGIN"),
        *(b"> AUTH PLAIN " + _plain(NOBODY, WRONG), b"< 535 No", b"> AUTH LOGIN", b"< 334 VXNlcm5hbWU6"),
        *(
            b"> " + base64.b64encode(b"alice"),
            b"< 334 UGFzc3dvcmQ6",
            b"> " + base64.b64encode(RIGHT),
            b"< 235 In",
        ),
    ),
    "pop3": lines(
        *(
            b"< +OK ready",
            b"> CAPA",
            b"< +OK\r\nUSER\r\n.",
            b"> USER " + NOBODY,
            b"< +OK",
            b"> PASS " + WRONG,
        ),
        *(b"< -ERR [AUTH] No", b"> AUTH PLAIN", b"< + ", b"> " + _plain(b"alice", RIGHT), b"< +OK In"),
    ),
    "imap": lines(
        *(
            b"< * OK ready",
            b"> a AUTHENTICATE PLAIN " + _plain(NOBODY, WRONG),
            b"< a NO [AUTHENTICATIONFAILED]",
        ),
        *(b'> b LOGIN "alice" "%s"' % RIGHT, b"< * CAPABILITY IMAP4rev1\r\nb OK In"),
    ),
    "telnet": [
        *(
            b"< \xff\xfd\x18\xff\xfb\x01",
            b"> \xff\xfb\x18\xff\xfa\x18\0xterm\xff\xf0",
            b"< Debian\r\nhost login: ",
        ),
        *(
            b"> " + NOBODY + b"\r\0",
            b"< Password: ",
            b"> " + WRONG + b"\r\0",
            b"< \r\nLogin incorrect\r\nhost login: ",
        ),
        *(arrow + bytes([key]) for key in b"alice" for arrow in (b"> ", b"< ")),
        *(
            b"> \r\n",
            b"< \r\nPassword: ",
            b"> " + RIGHT + b"\r\n",
            b"< \r\nLinux host\r\n",
            b"< alice@host:~$ ",
        ),
    ],
    "redis": [
        *(_array(b"PING"), b"< -NOAUTH Authentication required.\r\n", _array(b"AUTH", NOBODY, WRONG)),
        *(
            b"< -WRONGPASS invalid\r\n",
            _array(b"HELLO", b"3", b"AUTH", b"alice", RIGHT),
            b"< %7\r\n$6\r\nserver\r\n",
        ),
    ],
    "sip": [
        *sip(1, b"", b"", 401, b"one"),
        *sip(2, NOBODY, b"one", 401, b"two"),
        *sip(3, b"alice", b"two", 200),
    ],
}
"""A wrong password for an account that does not exist, and then alice's right one."""

ONE_TRY = {
    "mysql": (mysql(NOBODY, b"\xff\x15\x04#28000" + NOBODY), mysql(b"alice", bytes(7))),
    "postgresql": (
        postgresql(NOBODY, WRONG, b"ESFATAL\0C28P01\0\0"),
        postgresql(b"alice", RIGHT, b"R" + bytes(4)),
    ),
}
"""The same, where the server hangs up after a failure."""

BROWSING = [
    request(b"/a;jsessionid=%s?token=%s" % (MARKER, MARKER), b"User-Agent: curl/8", b"Cookie: id=" + MARKER),
    reply(302, b"Location: /b?next=" + MARKER, b"Set-Cookie: id=" + MARKER, body=MARKER),
    form(b"user=%s&password=%s" % (NOBODY, WRONG)),
    b"< HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n",
    b"< a\r\n" + MARKER + b"\r\n0\r\n\r\n",
    request(b"http://me:%s@proxied.test/c" % MARKER, basic(NOBODY, WRONG), b"Referer: http://x/?" + MARKER),
    reply(401),
    request(b"/d", basic(MARKER, b""), b"X-Forwarded-For: 2001:db8::7, 10.0.0.2", method=b"HEAD"),
    reply(200)[:-5],
    request(b"/e", b"Authorization: Bearer " + MARKER),
    reply(404),
]
MINER = lines(
    b'> {"id":1,"method":"login","params":{"login":"%s","pass":"x","agent":"XMRig/6.21"}}' % MARKER,
    b'< {"id":1,"result":{"status":"OK"}}',
)
CONVERSATIONS = {
    **{name: [steps] for name, steps in LOGINS.items()},
    **ONE_TRY,
    "http": [
        BROWSING,
        [b"> PROXY TCP6 2001:db8::9 2001:db8::1 1 80\r\n", form(b'{"pwd": "%s"}' % WRONG, b"json")],
    ],
    "ssl": [[b"> " + hello(padding=1500)[:1400], b"> " + hello(padding=1500)[1400:]], [b"> " + hello()]],
    "ssh": [ssh(">44 <44 >68 <52 >140 <52 >148 +2 <52 >148 <28")],
    "dns": [
        [b"> " + vector(dns(b"a.test")), b"< " + vector(dns(b"a.test", answers=["192.0.2.1", "::1", b"x"]))]
    ],
    "stratum": [MINER],
}
"""By service."""


def traces_in(content):
    """The forms of MARKER that it holds: in any case, in hex, or in Base64 at any of the three offsets."""
    encoded = [base64.b64encode(MARKER[skip:][:6]) for skip in range(3)]
    return [each for each in (MARKER, MARKER.hex().encode(), *encoded) if each.lower() in content.lower()]
