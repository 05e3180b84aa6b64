"""Which protocol a side's bytes belong to. Ports play no part."""

from cloudidsd.decode.fields import u16
from cloudidsd.jit import Array, checked_helper, checked_routine
from cloudidsd.protocols import dns, http, mysql, postgresql, redis, sip, ssh, stratum, telnet, text, tls
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import CLIENT, SERVER
from cloudidsd.protocols.text import NOWHERE

TELLING_BYTES = 16
_GREETINGS = text.words(b"220 ", b"220-", b"+ok", b"* ok")
_POP3, _IMAP = 2, 3
_MAIL = text.words(b"smtp")
_LONGEST_GREETING = 256


@checked_routine
def recognise_turn(data: Array, at: int, end: int, role: int) -> tuple[int, int]:
    """The service and the sender's role, from what can be told anywhere in a connection."""
    sender = tls.hello_from(data, at, end)
    if sender != NOWHERE or tls.is_application_data(data, at, end):
        return x.TLS, role if sender == NOWHERE else sender
    if http.is_request(data, at, end) or http.is_reply(data, at, end):
        return x.HTTP, SERVER if http.is_reply(data, at, end) else CLIENT
    if sip.is_request(data, at, end) or sip.is_reply(data, at, end):
        return x.SIP, role
    return x.STRATUM if stratum.is_miner(data, at, end) else x.UNRECOGNISED, CLIENT


@checked_routine
def recognise_opening(data: Array, at: int, end: int, role: int) -> int:
    """The service, from the first bytes that a side sends."""
    if ssh.is_opening(data, at, end, role == SERVER):
        return x.SSH
    if telnet.is_opening(data, at, min(end, at + _LONGEST_GREETING), role == SERVER):
        return x.TELNET
    if role == SERVER:
        return x.MYSQL if mysql.is_greeting(data, at, end) else _greeter(data, at, end)
    if redis.is_command(data, at, end):
        return x.REDIS
    if postgresql.is_start(data, at, end):
        return x.POSTGRESQL
    after = dns.question_end(data, at + 2, end)
    is_dns = after != NOWHERE and after <= min(end, at + 2 + u16(data, at)) and not dns.is_reply(data, at + 2)
    return x.DNS if is_dns else x.UNRECOGNISED


@checked_helper
def _greeter(data: Array, at: int, end: int) -> int:
    greeting = text.match(data, at, end, _GREETINGS)[0]
    if greeting in (NOWHERE, _POP3, _IMAP):
        return x.POP3 if greeting == _POP3 else x.IMAP if greeting == _IMAP else x.UNRECOGNISED
    return x.SMTP if text.holds(data, at, min(end, at + _LONGEST_GREETING), _MAIL) else x.FTP
