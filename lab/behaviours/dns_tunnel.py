"""Tunnels and leaks in every common encoding, and the services that also make many new names."""

import base64
import itertools
from collections.abc import Callable, Iterator
from functools import partial

from cloudidsd.detect.dns_tunnel.counts import FEATURES
from cloudidsd.detect.dns_tunnel.detector import TunnelDetector
from cloudidsd.jit import Array
from cloudidsd.protocols.exchanges import NO_REPLY
from lab.behaviours import naming as n
from lab.behaviours.naming import BASE32, BASE36, DIGITS, HEX, LETTERS, NO_SUCH_NAME, Chance, Lookup
from lab.behaviours.recipe import EITHER, LESS, MORE, Example, Recipe

Maker = Callable[[], Lookup]
_ALPHABETS = (HEX, HEX, BASE32, BASE32, BASE36, LETTERS * 2 + DIGITS + "-_", LETTERS, DIGITS)
_HIGH_BYTES = LETTERS * 2 + DIGITS + "".join(map(chr, range(188, 254)))


def _traffic(chance: Chance, make: Maker, count: int, pace: float, repeats: float = 0.0) -> Array:
    """Some clients ask for each name in two types."""
    lookups: list[Lookup] = []
    in_pairs, domain = chance.random() < 0.3, "example.com"
    while len(lookups) < count * (1 + in_pairs):
        lookup = chance.choice(lookups) if lookups and chance.random() < repeats else make()
        lookups.append(lookup)
        if in_pairs:
            lookups.append(
                lookup._replace(query_type=n.AAAA, address=0) if lookup.query_type == n.A else lookup
            )
    named = [each._replace(name=f"{each.name}.{domain}") for each in lookups]
    return n.lookup_rows(named, chance.times(len(named), pace * (1 + in_pairs)))


def _served(chance: Chance, name: Callable[[], str], *, pool: int = 0, missing: float = 0.0) -> Maker:
    """Names that lead to servers, directly or through an alias."""
    alias, among = chance.random() < 0.5, pool or chance.count(1, 5000)

    def make() -> Lookup:
        if chance.random() < missing:
            return Lookup(name(), status=NO_SUCH_NAME)
        return Lookup(name(), address=chance.address(among), data=alias * chance.randint(8, 45))

    return make


def _listed(chance: Chance, name: Callable[[], str]) -> Maker:
    """A blocklist's answers."""
    kind, hits = chance.choice((n.A, n.A, n.TXT)), chance.uniform(0, 0.6)
    key = chance.choice(("", "", chance.text(BASE36, 26) + ".")) + chance.word()

    def make() -> Lookup:
        if chance.random() > hits:
            return Lookup(f"{name()}.{key}", kind, NO_SUCH_NAME)
        return Lookup(f"{name()}.{key}", kind, 0, chance.address(6) * (kind == n.A), 60 * (kind == n.TXT))

    return make


def _reversed_address(chance: Chance, share_of_ipv6: float) -> str:
    return ".".join(chance.text(HEX, 32)) if chance.random() < share_of_ipv6 else chance.octets()


def _blocklist(chance: Chance) -> Maker:
    return _listed(chance, partial(_reversed_address, chance, chance.choice((0, 0, 0.1, 0.5, 1))))


def _reverse(chance: Chance) -> Maker:
    is_ipv6, found = chance.random() < 0.3, chance.random()

    def make() -> Lookup:
        name = ".".join(chance.text(HEX, 31)) if is_ipv6 else chance.octets(count=3)
        return Lookup(name, n.PTR, data=30) if chance.random() < found else Lookup(name, n.PTR, NO_SUCH_NAME)

    return make


def _mail_policies(chance: Chance) -> Maker:
    forms = (
        lambda: (
            f"{chance.choice(('s1', chance.label(), chance.text(BASE32, 32)))}._domainkey.{chance.label()}"
        ),
        lambda: f"{chance.choice(('_dmarc', '_mta-sts', '_acme-challenge', '_spf'))}.{chance.label()}",
        lambda: f"{chance.octets()}.in-addr.{chance.domain()}.spf",
        lambda: f"{chance.octets()}._ip.{chance.label()}.{chance.domain()}._ehlo.{chance.domain()}._spf",
        lambda: f"selector1-{chance.domain().replace('.', '-')}._domainkey.{chance.label()}",
        lambda: chance.label(),
    )
    used, size, kind = (
        chance.sample(forms, chance.randint(1, 3)),
        chance.count(20, 420),
        chance.choice((n.TXT, n.TXT, n.MX)),
    )
    missing = chance.choice((0, 0.1, 0.6))
    return lambda: (
        Lookup(chance.choice(used)(), kind, NO_SUCH_NAME)
        if chance.random() < missing
        else Lookup(chance.choice(used)(), kind, data=size)
    )


def _machine_name(chance: Chance) -> Callable[[], str]:
    """A scheme by which a provider or an operator names its machines."""
    role, site, text = chance.word(), chance.word(), chance.text
    return chance.choice((
        lambda: f"{role}-{chance.randrange(5000):04}.{site}",
        lambda: f"{chance.word()}{chance.randrange(99)}-{text(LETTERS, 3)}{chance.randrange(9)}-1",
        lambda: f"ec2-{chance.octets('-')}.{site}",
        lambda: f"ip-{chance.octets('-')}.{site}.compute",
        lambda: f"{chance.octets('-')}.{role}.pod",
        lambda: f"rr{chance.randrange(9)}---sn-{text(BASE36, 8)}",
        lambda: f"{text('ae', 1)}{chance.randrange(99_999)}.{text(LETTERS, chance.randint(1, 4))}",
        lambda: f"{chance.label()}-{text(DIGITS, 10)}.{site}.elb",
        lambda: f"cluster0-shard-00-0{chance.randrange(3)}.{text(BASE36, 5)}",
        lambda: f"{chance.label()}-{text(HEX, 9)}-{text(BASE36, 5)}.{role}.svc",
        lambda: f"i-{text(HEX, 17)}.{site}",
        lambda: f"{text(HEX, 8)}.addr.{site}",
        lambda: f"{chance.label()}-{chance.choice(n.SUFFIXES[7:12])}.mail.protection",
    ))  # fmt: skip


def _machines(chance: Chance) -> Maker:
    return _served(
        chance, _machine_name(chance), pool=chance.count(300, 1 << 24), missing=chance.choice((0, 0, 0.05))
    )


def _customers(chance: Chance) -> Maker:
    """Blogs, shops and buckets under their provider's domain."""
    tail, ids = chance.choice(("", ".s3", f".{chance.word()}.cdn")), chance.choice((0, 0, 0.1, 0.3))

    def name() -> str:
        suffix = chance.choice((chance.uuid(), chance.text(DIGITS, 12), chance.text(BASE36, 10)))
        return chance.label() + f"-{suffix}" * (chance.random() < ids) + tail

    return _served(chance, name, missing=chance.choice((0, 0.1, 0.5)))


def _search_path(chance: Chance) -> Maker:
    """Every name that a program asks for is first tried under the local domains."""
    ids, places = chance.choice((0, 0.2, 1, 1)), (f"{chance.word()}.svc", "svc")[: chance.randint(1, 2)]
    token, suffix = _token(chance), chance.choice(("com", "net"))

    def name() -> str:
        outer = f"{token()}.{suffix}"
        return (
            outer
            if chance.random() < ids
            else chance.choice(("", "www.", f"{chance.word()}.")) + chance.domain()
        )

    return lambda: Lookup(f"{name()}.{chance.choice(places)}", status=NO_SUCH_NAME)


def _enumeration(chance: Chance) -> Maker:
    return _served(chance, chance.label, missing=chance.uniform(0.8, 1))


def _services(chance: Chance) -> Maker:
    form = chance.choice(("_{}._tcp.{}.svc", "{}.{}.service", "{}-{}"))
    return lambda: Lookup(form.format(chance.word(), chance.label()), n.SRV, data=chance.randint(20, 200))


def _load_test(chance: Chance) -> Maker:
    """Random labels defeat a cache. They are short and ragged, where an encoder fills each one."""
    longest, depth, alphabet = chance.randint(6, 14), chance.randint(3, 5), chance.choice(_ALPHABETS[2:7])
    kinds = (n.NS, n.SOA, *chance.sample((n.A, n.AAAA, n.MX, n.TXT, n.CNAME, n.SRV), chance.randint(2, 6)))
    answered, status = chance.random(), chance.choice((0, NO_SUCH_NAME, NO_REPLY))

    def make() -> Lookup:
        labels = (chance.text(alphabet, chance.randint(2, longest)) for _ in range(chance.randint(1, depth)))
        name, kind = ".".join(labels), chance.choice(kinds)
        if chance.random() > answered:
            return Lookup(name, kind, status)
        return Lookup(name, address=chance.address(1)) if kind == n.A else Lookup(name, kind, data=30)

    return make


def _token(chance: Chance) -> Callable[[], str]:
    size, alphabet, tail = (
        chance.choice((8, 12, 14, 16, 26, 32, 32, 40)),
        chance.choice((HEX, BASE36)),
        chance.word(),
    )
    return chance.choice((lambda: f"{chance.text(alphabet, size)}.{tail}", lambda: f"{chance.uuid()}.{tail}"))


def _aliased_tokens(chance: Chance) -> Maker:
    """A CDN's or a cloud's own names for its customers."""
    name, alias, among = _token(chance), chance.random() < 0.7, chance.count(1, 1 << 16)
    return lambda: Lookup(
        name(), address=chance.address(among if alias else 1 << 24), data=alias * chance.randint(15, 45)
    )


def _few_tokens(chance: Chance) -> Array:
    """A page's measurement, a file's reputation, a sender's key. Only their number tells them from a leak."""
    name = _token(chance)
    make = chance.choice(
        (_served(chance, name), _listed(chance, name), lambda: Lookup(name(), n.TXT, data=400))
    )
    pace = chance.spread(0.002, 0.2 if make().query_type == n.TXT else 100)
    return _traffic(chance, make, chance.randint(8, 70), pace, chance.uniform(0, 0.5))


def _ordinary(maker: Callable[[Chance], Maker], chance: Chance) -> Array:
    repeats = chance.choice((0, 0, chance.uniform(0, 0.8)))
    return _traffic(chance, maker(chance), chance.count(20, 2500), chance.spread(0.01, 300), repeats)


def _encoder(chance: Chance) -> Callable[[int], str]:
    """Ciphertext in some alphabet, or else plain text in hex, base32 or base64."""
    if chance.random() < 0.7:
        return partial(chance.text, chance.choice((*_ALPHABETS, _HIGH_BYTES)))
    encode = chance.choice((base64.b16encode, base64.b32encode, base64.urlsafe_b64encode))
    return lambda size: (
        encode(" ".join(chance.word() for _ in range(size // 3 + 1)).encode()).decode().lower()[:size]
    )


def _carrier(chance: Chance, size: Callable[[], int], kinds: tuple[int, ...]) -> Maker:
    encode, width, sent = (
        _encoder(chance),
        chance.choice((16, 30, 32, 50, 56, 60, 63, 63)),
        [chance.randrange(99)],
    )
    session, tail = chance.text(HEX, 4), chance.choice(("", ".t", f".{chance.word()}", ".dev", ".co"))
    form = chance.choice(
        (
            "{data}",
            "{data}",
            "{number}.{data}",
            "{data}.{number}.{session}",
            "{number}-{session}.{data}",
            "x.{data}",
        )
    )
    answer, download = chance.choice(("data", "data", "fixed", "missing", "none")), chance.count(8, 900)

    tail = "" if (tail, answer) == (".co", "missing") else tail  # that is what a search path makes

    def make() -> Lookup:
        data, kind = encode(size()), chance.choice(kinds)
        labels = ".".join(data[at : at + width] for at in range(0, len(data), width))
        sent[0] += 1
        name = form.format(data=labels, number=sent[0], session=session) + tail
        if answer in ("missing", "none"):
            return Lookup(
                name, kind, NO_SUCH_NAME if answer == "missing" else chance.choice((NO_REPLY, 0, 5))
            )
        if kind == n.A:
            return Lookup(name, address=chance.address(1 if answer == "fixed" else 1 << 24))
        return Lookup(name, kind, data=chance.count(2, download))

    return make


def _session(chance: Chance) -> Array:
    """Two ways: short polls, and long names whenever there is something to send."""
    poll, full, busy = chance.randint(6, 36), chance.randint(60, 200), chance.choice((0, 0, 0.05, 0.3, 0.9))
    kinds = chance.choice(((n.TXT,), (n.NULL,), (n.CNAME,), (n.MX,), (n.KEY,), (n.TXT, n.MX, n.CNAME)))
    make = _carrier(chance, lambda: chance.randint(poll, full) if chance.random() < busy else poll, kinds)
    return _traffic(chance, make, chance.count(60, 1500), chance.spread(0.2, 300), chance.choice((0, 0, 0.4)))


def _upload(chance: Chance) -> Array:
    size = chance.randint(44, 200)
    make = _carrier(chance, lambda: size, chance.choice(((n.A,), (n.A,), (n.TXT,))))
    return _traffic(chance, make, chance.count(30, 1500), chance.spread(0.004, 300))


def _leak(chance: Chance) -> Array:
    """Short names, at half a byte a second or more, for an hour."""
    size, rate = chance.randint(6, 44), chance.spread(0.5, 100)
    make = _carrier(chance, lambda: size, chance.choice(((n.A,), (n.A,), (n.TXT,))))
    pace = rate / (size * 0.55)
    return _traffic(chance, make, min(round(3600 * pace), 2000), pace)


def _trickle(chance: Chance, names: int = 1800) -> Array:
    """A byte or two in each name, beside a counter or a nonce that keeps caches out of the way."""
    size, alphabet, count = (
        chance.randint(2, 5),
        chance.choice((HEX, BASE32)),
        itertools.count(chance.randrange(99)),
    )
    form = chance.choice(("{0}.{1}", "{1}.{0}", "{1}-{0}", "{1:04x}{0}", "{0}.{2}"))
    address, status = chance.choice(((chance.address(), 0), (0, NO_SUCH_NAME), (0, 0)))

    def make() -> Lookup:
        name = form.format(chance.text(alphabet, size), next(count), chance.text(HEX, 4))
        return Lookup(name, n.A, status, address)

    return _traffic(chance, make, names, chance.spread(0.3, 20))


ORDINARY = {
    "address blocklists": _blocklist,
    "domain blocklists": lambda chance: _listed(chance, chance.domain),
    "reverse look-ups": _reverse,
    "DKIM, SPF and DMARC": _mail_policies,
    "machines' names": _machines,
    "more machines' names": _machines,
    "customers' names": _customers,
    "search path": _search_path,
    "a longer search path": _search_path,
    "load test": _load_test,
    "another load test": _load_test,
    "enumeration": _enumeration,
    "service discovery": _services,
    "a CDN's tokens": _aliased_tokens,
}


def examples(held_out: bool) -> Iterator[Example]:
    normal = {name: partial(_ordinary, maker) for name, maker in ORDINARY.items()}
    normal |= {"a few tokens": _few_tokens, "a few more tokens": _few_tokens}
    # Shards, previews and short links behind one address are named just so.
    normal |= dict.fromkeys(
        ("a few codes", "more codes"), lambda chance: _trickle(chance, chance.randint(8, 250))
    )
    attack = {"session": _session, "upload": _upload, "slow leak": _leak, "trickle": _trickle}
    return n.examples_of(TunnelDetector(), held_out, 20 if held_out else 38, normal=normal, attack=attack)


EVIDENCE = {
    **dict.fromkeys(("dns_names", "dns_bytes", "dns_name_bytes", "dns_label_bytes", "dns_pace"), MORE),
    **dict.fromkeys(("dns_odd_share", "dns_rare_type_share"), MORE),
    **dict.fromkeys(("dns_hyphens", "dns_repeat_share", "dns_spelled_share", "dns_nested_share"), LESS),
    **dict.fromkeys(("dns_address_share", "dns_alias_share", "dns_zone_share"), LESS),
    **dict.fromkeys(("dns_digit_share", "dns_missing_share", "dns_answer_bytes", "dns_labels"), EITHER),
}
RECIPE = Recipe(
    FEATURES,
    {"attack": EVIDENCE},
    examples,
    ("simulated look-ups",),
    n.CREDITS,
    feature_price=n.FEATURE_PRICE,
)
