"""What ordinary protocols look like in headers: who speaks when, and how much."""

import numpy as np

from lab.busy.talk import CLIENT, SERVER, Talk

MAIL_PORTS = (25, 587, 465, 110, 143, 993, 995)
CLOSE_NOTIFY = 24
_TLS_PORTS = (443, 465, 993, 995)


def sizes(talk: Talk, median: float, most: float = 4e6) -> np.ndarray:
    """Heavy-tailed: log-logistic, so that the tail is Pareto's."""
    odds = talk.rng.uniform(1e-6, 1 - 1e-6, len(talk))
    return (median * np.exp(0.75 * np.log(odds / (1 - odds)))).clip(40, most)


def ask(talk: Talk, question, answer, delay=0.0) -> Talk:
    talk.say(CLIENT, question)
    talk[np.broadcast_to(delay, len(talk)) > 0.04].send(SERVER, "A")  # the delayed acknowledgement
    return talk.wait(delay).say(SERVER, answer)


def tls(talk: Talk) -> Talk:
    resumed, full = talk.split(0.3)
    ask(resumed, resumed.between(550, 800), 250)
    ask(full, full.between(300, 1900), talk.rng.uniform(2500, 5500))
    return talk.send(CLIENT, "PA", 80)


def hang_up(talk: Talk, side: int = CLIENT) -> Talk:
    rude, polite = talk.split(0.08)
    rude.send(side, "RA")
    polite.close(side)
    return talk


def web(talk: Talk, median: float, *, secure: bool = True, lingering: float = 0.3) -> Talk:
    """Visits of one request or several. Some are unused preconnects, are given up, or lose their client."""
    raced, rest = talk.split(0.004)
    raced.send(CLIENT, "S").send(SERVER, "SA").send(CLIENT, "R")
    unused, used = rest.connect().split(0.02)
    unused.wait(unused.between(0.01, 10)).close(CLIENT)
    impatient, served = (tls(used) if secure else used).split(0.01)
    impatient.say(CLIENT, impatient.between(100, 900)).send(SERVER, "A").wait(impatient.between(0.05, 5))
    hang_up(impatient)
    asking = served
    for _ in range(5):
        ask(asking, asking.between(80, 1300), sizes(asking, median), asking.between(3e-4, 0.08))
        asking = asking.send(CLIENT, "A").some(0.3)
        asking.wait(asking.between(0.005, 3))
    idle, brief = served.split(lingering)
    hang_up(brief)
    gone, present = idle.wait(idle.between(2, 75)).split(0.04)
    gone.send(SERVER, "FA").repeat(SERVER, "FA", 6, first=0.3)
    hang_up(present, SERVER)
    return talk


def quic(talk: Talk, median: float) -> Talk:
    talk.send(CLIENT, size=1250).some(0.5).send(CLIENT, size=1250)
    talk.say(SERVER, talk.between(1300, 3700)).send(CLIENT, size=talk.between(80, 1250))
    asking = talk
    for _ in range(4):
        asking.send(CLIENT, size=asking.between(80, 900)).wait(asking.between(3e-4, 0.05))
        asking = asking.say(SERVER, sizes(asking, median, 3e5)).send(CLIENT, size=35).some(0.3)
        asking.wait(asking.between(0.01, 10))
    talk.some(0.4).wait(talk.rng.uniform(0.01, 30)).send(CLIENT, size=45)
    return talk


def dns(talk: Talk, unanswered: float = 0.01) -> Talk:
    lost, heard = talk.send(CLIENT, size=talk.between(28, 90)).split(unanswered)
    lost.some(0.5).repeat(CLIENT, "", 1, 50, first=talk.rng.uniform(0.4, 5))
    looked_up = heard.some(0.1)
    looked_up.wait(looked_up.between(0.005, 1.5))
    heard.send(SERVER, size=sizes(heard, 120, 1232))
    looked_up.some(0.01).bounce("port", SERVER)  # the client has stopped waiting
    return talk


def ssh_keys(talk: Talk, build) -> Talk:
    """Up to the end of the key exchange. `build`, from 0 to 1, stands for the client's software."""
    talk.connect().send(CLIENT, "PA", 16 + 26 * build).send(SERVER, "A").wait(talk.between(0.004, 0.03))
    talk.send(SERVER, "PA", 41).send(CLIENT, "A").say(CLIENT, 500 + 1050 * build).send(SERVER, "PA", 1080)
    return ask(talk, np.where(build > 0.7, 1208, 48), np.where(build > 0.7, 1564, 500 + 300 * build), 0.006)


def ssh_greeting(talk: Talk, build) -> Talk:
    """Up to the first password or key."""
    ask(ssh_keys(talk, build).send(CLIENT, "PA", 16), 44, 44)
    ask(talk[np.broadcast_to(build, len(talk)) > 0.3], 68, 52, 0.005)  # asks which methods there are
    return talk


def ssh_refusals(talk: Talk, tries, delay: float) -> Talk:
    tries = np.broadcast_to(tries, len(talk))
    for number in range(int(tries.max(initial=0))):
        part = talk[tries > number]
        ask(part, 84 + 16 * talk.rng.integers(0, 3, len(part)), 52, delay * part.between(0.75, 1.25))
        part.send(CLIENT, "A")
    return talk


def ssh_work(talk: Talk, rounds, upload, download, pause: float) -> Talk:
    """A login that succeeds, and its commands."""
    ask(talk, talk.between(100, 900), 28, talk.between(0.01, 0.1))
    ask(talk, 112, 628, talk.between(0.02, 0.4)).send(CLIENT, "A").send(SERVER, "PA", 44)
    rounds = np.broadcast_to(rounds, len(talk))
    for number in range(int(rounds.max(initial=0))):
        part = talk[rounds > number]
        ask(part, sizes(part, upload), sizes(part, download), part.between(0.002, 0.3)).send(CLIENT, "A")
        part.wait(pause * talk.rng.exponential(size=len(part)))
    return talk.send(SERVER, "PA", 176).send(CLIENT, "PA", 96).close(CLIENT)


def password_refusals(talk: Talk, port: int, tries, delay: float) -> Talk:
    """FTP or mail, from the handshake to the end."""
    talk.connect()
    if port in _TLS_PORTS:
        tls(talk)
    talk.wait(talk.between(0.001, 0.03)).send(SERVER, "PA", talk.rng.integers(20, 130))
    is_smtp = port in (25, 465, 587)
    if is_smtp:
        ask(talk, talk.between(11, 30), talk.rng.integers(120, 260))
    if port == 587:
        ask(tls(ask(talk, 10, 30)), 45, 220)
    tries = np.broadcast_to(tries, len(talk))
    for number in range(int(tries.max(initial=0))):
        part = talk[tries > number]
        if is_smtp:
            ask(part, 12, 18)
        if port not in (143, 993):  # IMAP takes the name and the password at once
            ask(part, part.between(10, 36), 18 if is_smtp else 34)
        ask(part, part.between(12, 40), talk.rng.integers(22, 70), delay * part.between(0.95, 1.1))
        part.send(CLIENT, "A")
    if talk.rng.random() < 0.6:
        record = 22 * (port in _TLS_PORTS)
        return ask(talk, 6 + record, talk.rng.integers(15, 70) + 2 * record).close(SERVER)
    return hang_up(talk)


def database_login(talk: Talk, port: int, secure: bool) -> Talk:
    """MySQL or PostgreSQL, up to the client's proof of its password."""
    talk.connect()
    if port == 3306:
        talk.send(SERVER, "PA", 78)
    else:
        ask(talk, 8, 1, 0.002)
    if secure:
        tls(talk)
    if port != 3306:
        ask(ask(talk, 84, 24), 55, 93)
    return talk.send(CLIENT, "PA", 190 if port == 3306 else 109)


def queries(talk: Talk, port: int, secure: bool, *, is_check: bool = False) -> Talk:
    """A health check asks one thing, and always the same."""
    database_login(talk, port, secure).send(SERVER, "PA", 11 if port == 3306 else 470)
    asking = talk
    for _ in range(0 if is_check else 4):
        asking = ask(asking, sizes(asking, 120), sizes(asking, 400), asking.between(2e-4, 0.05)).some(0.5)
    if is_check:
        ask(talk, talk.rng.integers(14, 90), talk.rng.integers(60, 300), talk.between(2e-4, 0.005))
    talk.send(CLIENT, "PA", 5)
    if not secure:
        return talk.close(CLIENT)
    first, second = ask(talk, CLOSE_NOTIFY, CLOSE_NOTIFY).split(talk.rng.random())
    first.close(CLIENT)
    second.close(SERVER)
    return talk


def mail_check(talk: Talk, port: int) -> Talk:
    """A login that works, and a look at a mailbox with nothing new in it."""
    tls(talk.connect()).wait(talk.between(0.001, 0.03)).send(SERVER, "PA", talk.rng.integers(20, 130))
    ask(talk, talk.rng.integers(30, 80), talk.rng.integers(30, 450), talk.between(0.005, 0.3))
    for _ in range(talk.rng.integers(2, 6)):
        ask(talk, talk.rng.integers(28, 70), talk.rng.integers(35, 400), talk.between(0.001, 0.05))
    return ask(talk, 30, 70).close(SERVER if port == 995 else CLIENT)
