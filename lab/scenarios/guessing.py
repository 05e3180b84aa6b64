"""Password guessing, against an account that exists only on the test host."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from lab import servers
from lab.catalog import attack
from lab.clients import TRUSTING, connect, evenly, swarm
from lab.labels import Attack
from lab.network import Host
from lab.scenarios.logins import chatter, ssh, telnet_login, telnet_until, type_passwords
from lab.servers import PASSWORD, USER
from lab.stage import STRANGERS, TIMED_OUT, Stage, require, together

PORTS = {
    "ssh": 22,
    "ftp": 21,
    "telnet": 23,
    "rdp": 3389,
    "postgres": 5432,
    "mysql": 3306,
    "redis": 6379,
    "http": 8080,
}
TOOLS = {
    "ssh": (["hydra", "ssh", "medusa"], ["patator"]),
    "ftp": (["hydra", "curl", "medusa"], ["patator"]),
    "telnet": (["lab", "hydra"], ["patator"]),
    "rdp": (["hydra", "lab"], []),
    "postgres": (["hydra", "psql", "medusa"], ["patator"]),
    "mysql": (["hydra", "mariadb", "medusa"], ["patator"]),
    "redis": (["hydra"], []),
    "http": (["hydra"], ["medusa"]),
}
"""For training, and for testing."""
CRACKERS = ("hydra", "medusa", "ncrack", "nmap", "patator")
WITHOUT_IPV6 = {
    **dict.fromkeys(("medusa", "ncrack", "nmap"), tuple(PORTS)),
    "hydra": ("postgres", "mysql", "rdp", "telnet"),
    "patator": ("ssh",),
}
MOST_TRIES = {"ssh": 300, "ftp": 3000, "telnet": 80, "rdp": 80, "postgres": 1000, "mysql": 3000}
FEWEST_TRIES = 12
LONGEST_SECONDS = 40
FAILURES = {
    "ssh": "Failed password",
    "ftp": "FAIL LOGIN",
    "telnet": "***",
    "postgres": "password authentication failed",
    "mysql": "Access denied",
    "http": "password mismatch",
}
"""What a server logs for a wrong password."""
TPKT = b"\x03\x00"
RDP_ASKS_FOR_TLS = bytes.fromhex("03000013 0ee00000000000 0100080001000000")


def serve(stage: Stage, victim: Host, service: str, port: int, tool: str) -> None:
    if service == "ssh":
        servers.sshd(victim, port, tries=stage.pick(3, 6, 6), failure_delay=stage.chance(0.6))
    elif service == "ftp":
        servers.vsftpd(victim, port, tries=stage.pick(1, 3, 3, 10), failure_delay=stage.chance(0.5))
    elif service == "postgres":
        servers.postgres(
            victim, port, method="md5" if tool in ("ncrack", "nmap") else stage.pick("md5", "scram-sha-256")
        )
    elif service == "http":
        (victim.folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        servers.nginx(victim, port, settings=f"auth_basic lab; auth_basic_user_file {victim.folder}/users;")
    else:
        starters = {
            "telnet": servers.telnetd,
            "rdp": servers.xrdp,
            "mysql": servers.mariadb,
            "redis": servers.redis,
        }
        starters[service](victim, port)


def wrong_passwords(stage: Stage, count: int) -> list[str]:
    return [stage.random.randbytes(stage.random.randint(3, 6)).hex() for _ in range(count)]


def crack(
    stage: Stage, host: Host, tool: str, service: str, target: str, port: int, words: list[str], tasks: int
) -> int:
    """Runs a password cracker for LONGEST_SECONDS at most, and returns how many tries it reports."""
    wordlist = servers.workplace(host, "words") / "list"
    wordlist.write_text("\n".join(words) + "\n")
    if tool == "hydra":
        login = [] if service == "redis" else ["-l", USER]
        module = ["http-get", "/"] if service == "http" else [service]
        options = [
            "-IV",
            *["-6"] * (":" in target),
            *login,
            "-P",
            wordlist,
            "-t",
            tasks,
            "-s",
            port,
            target,
            *module,
        ]
    elif tool == "medusa":
        options = ["-b", "-h", target, "-n", port, "-u", USER, "-P", wordlist, "-t", tasks, "-M", service]
    elif tool == "nmap":
        (users := wordlist.with_name("users")).write_text(f"{USER}\n")
        script = f"+{service.replace('postgres', 'pgsql')}-brute"
        settings = f"userdb={users},passdb={wordlist},brute.threads={tasks},brute.start={tasks}"
        options = ["-n", "-Pn", "-p", port, "--script", script, "--script-args", settings, target]
    elif tool == "patator":
        login = [f"user={USER}", "password=FILE0"]
        if service == "telnet":
            login = [f"inputs={USER}\\nFILE0", "prompt_re=login:|Password:", "timeout=5", "persistent=0"]
        module = f"{service.replace('postgres', 'pgsql')}_login"
        options = [module, f"host={target}", f"port={port}", *login, f"0={wordlist}", "-t", tasks]
    else:
        place = (
            f"{service.replace('postgres', 'psql')}://{target}:{port},CL={tasks},to={LONGEST_SECONDS - 10}s"
        )
        options = ["-d7", "--user", USER, "-P", wordlist, place]
    # Their exit status says whether they found a password, so their report decides.
    # ncrack saves its state in root's home as /etc/passwd names it, so it gets the test host's accounts.
    prefix = ["stdbuf", "-oL", *(servers.with_accounts(host) if tool == "ncrack" else ())]
    report = stage.run(host, *prefix, tool, *options, ok=(0, 1, 255, *TIMED_OUT), seconds=LONGEST_SECONDS)
    return len(re.findall(r"\[ATTEMPT\]|ACCOUNT CHECK|Login failed", report.stdout))


def _script(stage: Stage, host: Host, tool: str, target: str, port: int, words: list[str], tasks: int) -> int:
    """Guesses with a service's ordinary client, in a loop."""
    each = stage.pick(1, 1, 3) if tool == "ssh" else 1
    login, place = [*ssh(stage, port), target, "true"], f"[{target}]" if ":" in target else target

    def attempt(at: int) -> None:
        word = words[at]
        if tool == "ssh":
            type_passwords(stage, host, login, words[at : at + each])
            return
        command, refusal = {
            "curl": (["-sS", "-u", f"{USER}:{word}", f"ftp://{place}:{port}/"], "530"),
            "psql": (["-X", f"postgresql://{USER}:{word}@{place}:{port}/postgres"], "authentication failed"),
            "mariadb": (
                ["--no-defaults", "-h", target, f"-P{port}", f"-u{USER}", f"-p{word}"],
                "Access denied",
            ),
        }[tool]
        complaint = stage.run(host, tool, *command, ok=(1, 2, 67)).stderr
        require(refusal in complaint, complaint)

    words = words[: 12 * tasks * each]
    with ThreadPoolExecutor(tasks) as loops:
        list(loops.map(attempt, range(0, len(words), each)))
    return len(words)


def _bot(stage: Stage, host: Host, service: str, target: str, port: int, words: list[str]) -> int:
    """Guesses as a worm does on telnet. On RDP it acts out a login: negotiation, TLS, a message, a reset."""
    each = stage.pick(1, 1, 2) if service == "telnet" else 1

    async def attempt() -> None:
        async with connect(target, port, reset=service == "rdp") as link:
            if service == "telnet":
                await telnet_until(link, b"login: ")
                for _ in range(each):
                    require(not await telnet_login(link, stage.pick(*words)), "a wrong password worked")
            else:
                link[1].write(RDP_ASKS_FOR_TLS)
                await link[0].readexactly(len(RDP_ASKS_FOR_TLS))
                await link[1].start_tls(TRUSTING)
                size = stage.random.randrange(480, 520)
                link[1].write(TPKT + size.to_bytes(2) + bytes(size - len(TPKT) - 2))
                await link[0].read(1)

    connections = max(len(words) // each, 6)
    swarm(host, attempt, evenly(connections / stage.scale(4, 15), connections), least=0.8)
    return connections * each


def guess(
    stage: Stage, host: Host, victim: Host, service: str, tries: int, *, slow: bool = False, tool: str = ""
) -> int:
    """Starts the service, guesses, states the label, and returns the port."""
    tool = tool or stage.tool(*TOOLS[service])
    if (tool, service) == ("hydra", "telnet") and not stage.longest_delay:
        tool = "lab"  # Over a link without delay, hydra's passwords do not reach the prompt.
    if service in WITHOUT_IPV6.get(tool, ()):
        stage.version = 4
    port, target = stage.port(PORTS[service]), stage.at(victim)
    if service == "postgres" and tool in ("hydra", "medusa"):
        port = PORTS[service]  # hydra would guess at the usual port whatever it is told.
    serve(stage, victim, service, port, tool)
    words, tasks = wrong_passwords(stage, tries), stage.pick(1, 2, 4) if tries < 25 else stage.pick(4, 8, 16)
    if tool == "lab":
        made = _bot(stage, host, service, target, port, words)
    elif (tool, service) == ("hydra", "rdp"):
        # xrdp refuses a password only on its login screen, so hydra stops at its first try for each run.
        made = sum(crack(stage, host, tool, service, target, port, [word], 1) for word in words[:25])
    elif tool in CRACKERS:
        made = crack(stage, host, tool, service, target, port, words, 8 if slow else max(tasks, 4))
    else:
        made = _script(stage, host, tool, target, port, words, 4 if slow else min(tasks, 8))
    # The server's word counts for more than the tool's.
    if service in FAILURES:
        log = victim.folder / ("logins.log" if service in ("ftp", "telnet") else f"tcp-{port}.log")
        made = log.read_text().count(FAILURES[service]) if log.exists() else 0
    require(made >= FEWEST_TRIES - 2, f"{tool} made only {made} tries")
    expect = "twin" if service in ("redis", "http") else "alert"
    stage.label(Attack("brute_force", stage.at(host), target, "tcp", port, expect, tool, packets=made))
    return port


@attack(*PORTS)
def guessing(stage: Stage, variant: str) -> None:
    guess(stage, *stage.sides(), variant, round(stage.spread(FEWEST_TRIES, MOST_TRIES.get(variant, 500))))


@attack("ftp", "telnet", "postgres", "mysql", sets=("train",))
def guessing_otherwise(stage: Stage, variant: str) -> None:
    """Tools differ in how they end a session, and in how many tries they put into one."""
    tries = round(stage.spread(2 * FEWEST_TRIES, MOST_TRIES[variant]))
    guess(stage, *stage.sides(), variant, tries, tool=stage.in_turn("ncrack", "nmap", "ncrack"))


@attack("few", "many", mirrored=True)
def guessing_ssh(stage: Stage, variant: str) -> None:
    """More takes of the commonest attack there is."""
    guess(
        stage,
        *stage.sides(),
        "ssh",
        round(stage.spread(18, 30) if variant == "few" else stage.spread(60, 500)),
    )


@attack("ssh", "ftp", "telnet", "rdp", "postgres", "mysql")
def slow_guessing(stage: Stage, variant: str) -> None:
    """A connection every 20 s to 10 minutes."""
    guess(stage, *stage.sides(), variant, stage.count(40, 90), slow=True)
    stage.slow_down(stage.spread(20, 600))


@attack(outbound=False)
def spraying_ssh(stage: Stage) -> None:
    """The watched host tries a few passwords on each of many servers."""
    stage.version = 4
    world = stage.peer()
    cidr, count = stage.give(world, STRANGERS), stage.count(10, 25)
    servers.sshd(world, failure_delay=stage.chance(0.5))
    tool, words = stage.tool(["hydra"], ["patator"]), wrong_passwords(stage, stage.count(6, 12))
    with ThreadPoolExecutor(6) as runs:
        list(
            runs.map(
                lambda target: crack(stage, stage.watched, tool, "ssh", target, 22, words, 3),
                stage.addresses(cidr, count),
            )
        )
    failures = (world.folder / "tcp-22.log").read_text().count(FAILURES["ssh"])
    require(failures > 3 * count, f"only {failures} tries")
    stage.label(Attack("brute_force", stage.watched.ipv4, cidr, "tcp", 22, tool=tool, flows=count))


@attack()
def guessing_by_hand(stage: Stage) -> None:
    """A person at the OpenSSH client: three tries a session, a dozen sessions."""
    host, victim = stage.sides()
    port, target, sessions = stage.port(22), stage.at(victim), stage.random.randint(10, 15)
    servers.sshd(victim, port, failure_delay=True)
    command = [*ssh(stage, port), target]
    typists = (
        partial(type_passwords, stage, host, command, wrong_passwords(stage, 3), stage.scale(1, 4))
        for _ in range(sessions)
    )
    together(*typists)
    stage.label(Attack("brute_force", stage.at(host), target, "tcp", port, tool="ssh", flows=sessions))
    stage.slow_down(stage.spread(20, 60))  # Recorded side by side, shown one after another.


def move_in(stage: Stage, host: Host, target: str, port: int, *, large: bool) -> None:
    """Logs in with the right password, and carries data off or stays a while."""
    work = "for n in $(seq 12); do cat large; done" if large else chatter(75)
    type_passwords(stage, host, [*ssh(stage, port), target, work], [PASSWORD])


@attack("large", "long", outbound=False, most_takes=2)
def break_in(stage: Stage, variant: str) -> None:
    """Guessing on SSH that ends in a session."""
    host, victim = stage.sides()
    port = guess(stage, host, victim, "ssh", stage.count(30, 120))
    move_in(stage, host, stage.at(victim), port, large=variant == "large")
    stage.label(replace(stage.attacks.pop(), expect="escalate"))
