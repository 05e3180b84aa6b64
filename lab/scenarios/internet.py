"""Failures that come with being on the internet, and that nobody should be woken for."""

from contextlib import nullcontext

from lab import forge, servers
from lab.catalog import harmless
from lab.clients import ask, connect, dns_query, evenly, fetch, swarm
from lab.scenarios.sweeps import WANTED_PORTS
from lab.scenarios.web import POPULAR_PAGES, busy_server, website
from lab.stage import CROWD, STRANGERS, Stage, endpoint

MINUTES = 10


@harmless("alone", "on_web_server", outbound=False)
def background_noise(stage: Stage, variant: str) -> None:
    """Lone probes and backscatter, each from another source."""
    world, target, random = stage.peer(far=False), stage.at(stage.watched), stage.random
    cidr, rate = stage.give(world, STRANGERS), stage.spread(0.2, 5)
    sources = stage.addresses(cidr, int(rate * 60 * MINUTES))
    if stage.chance(0.5):
        stage.watched.firewall("tcp dport { 80, 443 } accept", "meta l4proto { tcp, udp } drop")

    def make(n: int) -> bytes:
        own, anywhere = random.randrange(1024, 65_536), random.randrange(1, 65_536)
        what = random.choices(("syn", "udp", "ping", "backscatter"), (75, 12, 6, 7))[0]
        if what == "syn":
            port = stage.pick(anywhere, stage.pick(443, *WANTED_PORTS))
            return forge.tcp(
                random, sources[n], target, (own, port), forge.SYN, stage.pick(b"", forge.LINUX_OPTIONS)
            )
        if what == "udp":
            port = stage.pick(53, 123, 161, 1900, 5060, anywhere)
            return forge.udp(sources[n], target, (own, port), bytes(stage.count(8, 420)))
        if what == "ping":
            return forge.icmp(sources[n], target, "echo", bytes(stage.pick(0, 8, 56)), own << 16)
        return forge.tcp(
            random,
            sources[n],
            target,
            (stage.pick(80, 443), own),
            forge.ACK | stage.pick(forge.SYN, forge.RST),
        )

    with busy_server(stage, stage.scale(5, 50)) if variant == "on_web_server" else nullcontext():
        forge.send(world, make, 300, len(sources))
    stage.slow_down(1 / rate, cidr, target)


@harmless("tcp", "https", "udp", outbound=False)
def peer_to_peer(stage: Stage, variant: str) -> None:
    """The watched host tries hundreds of scattered peers from a stale list, and talks with the living."""
    world, count, dead = stage.peer(), round(stage.spread(100, 900)), stage.random.randint(30, 70)
    cidr = stage.give(world, CROWD)
    website(world)
    servers.dnsmasq(world)
    family = "ip6" if stage.version == 6 else "ip"
    luck = f"{family} daddr {cidr} jhash {family} daddr mod 100 seed 1"
    # Whatever its port, a living peer is served by the same programs.
    world.run(
        *("nft", "-f", "-"),
        input=f"""table {family} peers {{
            chain gone {{ type filter hook prerouting priority -300; {luck} < {int(dead * 0.75)} drop; }}
            chain alive {{
                type nat hook prerouting priority -100
                {luck} < {dead} accept
                tcp dport > 1024 dnat to {endpoint(stage.at(world), 80)}
                udp dport > 1024 dnat to {endpoint(stage.at(world), 53)}
            }}
        }}\n""",
    )
    peers = iter(stage.addresses(cidr, count))

    async def visit() -> None:
        peer, port = (
            next(peers),
            443 if variant == "https" else stage.pick(6881, *[stage.count(2000, 65_000)] * 3),
        )
        if variant == "udp":
            await ask(peer, port, dns_query(stage.random))
            return
        async with connect(peer, port, tls=variant == "https", wait=5) as link:
            for _ in range(stage.pick(1, 2, 5)):
                await fetch(link, stage.pick(*POPULAR_PAGES))

    swarm(stage.watched, visit, evenly(count / stage.scale(8, 25), count), least=0.15)
