"""Starts real servers on a test host, on IPv4 and IPv6. Each starter returns once its server listens.

All their files are in the host's folder. Accounts come from a private mount namespace, so this machine's
own accounts, logs and configuration are left alone.
"""

import os
import random
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lab.network import Host, LabError, wait_until

USER = "deploy"
PASSWORD = "lab-only-password"
USER_ID = 61_000
NOBODY = 65_534
PAGES = {"index.html": 600, "api": 180, "small": 4_000, "medium": 40_000, "large": 600_000}
"""What nginx and vsftpd serve, with sizes in bytes. nginx also answers /health."""

_COMBINED = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent"'
)

Server = subprocess.Popen[Any]


def workplace(host: Host, name: str, owner: int = 0) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=name, dir=host.folder))
    folder.chmod(0o755)
    os.chown(folder, owner, owner)
    return folder


def start(host: Host, port: int, *command: object, protocol: str = "tcp") -> Server:
    log = host.folder / f"{protocol}-{port}.log"
    with log.open("w") as output:
        server = host.spawn(*command, stdout=output, stderr=output)
    wait_until(lambda: server.poll() is not None or host.listens(port, protocol), f"port {port}")
    if server.poll() is not None:
        raise LabError(f"the server for port {port} ended: {log.read_text()}")
    return server


def _configure(folder: Path, *lines: str) -> Path:
    path = folder / "server.conf"
    path.write_text("\n".join(lines) + "\n")
    return path


def _write_pages(folder: Path) -> None:
    for name, size in PAGES.items():
        (folder / name).write_bytes(random.Random(size).randbytes(size // 2).hex().encode())
        (folder / name).chmod(0o644)


def home(host: Host) -> Path:
    """The home folder of USER on this host."""
    folder = host.folder / "home"
    if not folder.exists():
        folder.mkdir()
        _write_pages(folder)
        os.chown(folder, USER_ID, USER_ID)
    return folder


def with_accounts(host: Host, failure_delay: bool = False) -> list[str]:
    """A command prefix under which USER exists. `failure_delay` is PAM's pause after a wrong password."""
    etc = workplace(host, "etc")
    # A cheap hash, since a lab's processor is better spent on traffic.
    hashed = host.run("openssl", "passwd", "-1", PASSWORD).stdout.strip()
    (etc / "passwd").write_text(
        f"root:x:0:0::{host.folder}:/bin/false\n"
        + "".join(f"{name}:x:{NOBODY}:{NOBODY}::/run:/bin/false\n" for name in ("nobody", "sshd", "ftp"))
        + f"{USER}:x:{USER_ID}:{USER_ID}::{home(host)}:/bin/sh\n"
    )
    (etc / "shadow").write_text(f"root:*:19000::::::\n{USER}:{hashed}:19000::::::\n")
    (etc / "pam.d").mkdir()
    rules = f"auth required pam_unix.so {'' if failure_delay else 'nodelay'}\n"
    rules += "account required pam_permit.so\nsession required pam_permit.so\n"
    (etc / "pam.d/other").write_text(rules)
    # login(1) reports to syslog alone, which a test host lacks.
    (etc / "pam.d/login").write_text(
        f"{rules}auth optional pam_exec.so log={host.folder}/logins.log /bin/true\n"
    )
    steps = [f"mount --bind {shlex.quote(str(path))} /etc/{path.name}" for path in etc.iterdir()]
    steps += ["mount -t tmpfs -o mode=755 none /run", "mount -t tmpfs none /var/log", "mkdir /run/sshd"]
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*steps, 'exec "$@"']), "sh"]


def certificate(host: Host) -> tuple[Path, Path]:
    """A self-signed certificate and its key."""
    public, key = host.folder / "tls.crt", host.folder / "tls.key"
    if not public.exists():
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab.test"
        host.run(*request.split(), "-out", public, "-keyout", key)
    return public, key


def nginx(
    host: Host,
    port: int = 80,
    *,
    tls: bool = False,
    upstreams: Sequence[str] = (),
    pooled: bool = False,
    connections: int = 8192,
    settings: str = "",
) -> Server:
    """Serves PAGES, or proxies to `upstreams` ("address:port"). `settings` go into its server block."""
    folder = workplace(host, "nginx")
    _write_pages(folder)
    pool, listen = "", f"listen [::]:{port} ipv6only=off backlog=4096"
    if tls:
        listen += " ssl http2; ssl_certificate {}; ssl_certificate_key {}".format(*certificate(host))
    if upstreams:
        members = "".join(f"server {upstream} max_fails=0;" for upstream in upstreams)
        pool = f"upstream pool {{ {members} {'keepalive 32;' if pooled else ''} }}"
        settings += "location / { proxy_pass http://pool; proxy_connect_timeout 3s;"
        settings += 'proxy_http_version 1.1; proxy_set_header Connection ""; }' if pooled else "}"
    configuration = _configure(
        folder,
        f"daemon off; master_process off; pid {folder}/pid; worker_rlimit_nofile {2 * connections};",
        f"events {{ worker_connections {connections}; }}",
        "http { access_log off; sendfile on;",
        f"log_format forwarded '{_COMBINED} \"$http_x_forwarded_for\"';",
        *(f"{use}_temp_path {folder}/{use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
        pool,
        f"server {{ {listen}; root {folder}; location = /health {{ return 200 ok; }} {settings} }} }}",
    )
    return start(host, port, "nginx", "-e", "stderr", "-c", configuration)


def ssh_key(host: Host) -> Path:
    """The private key with which USER may log in to this host."""
    key = host.folder / "user-key"
    if not key.exists():
        host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", USER, "-f", key)
    return key


SSH_OPTIONS = (
    *("-F", "/dev/null", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"),
    *("-o", "LogLevel=ERROR", "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none"),
)
"""For ssh and scp, so that they neither read nor write this machine's SSH files."""


def sshd(
    host: Host, port: int = 22, *, tries: int = 6, failure_delay: bool = False, build: Path | None = None
) -> Server:
    """Lets USER in with PASSWORD or `ssh_key(host)`, and hangs up after `tries` failures.

    `build` is the folder of another OpenSSH's programs. That runs with its own defaults, and so without PAM.
    """
    folder = workplace(host, "sshd")
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    ssh_key(host).with_suffix(".pub").chmod(0o644)
    configuration = _configure(
        folder,
        *(f"Port {port}", f"HostKey {folder}/key", "PidFile none", "UseDNS no", "StrictModes no"),
        f"AuthorizedKeysFile {ssh_key(host)}.pub",
        *(() if build else ("UsePAM yes", "KbdInteractiveAuthentication no")),
        *(f"MaxAuthTries {tries}", "MaxStartups 200", "Subsystem sftp internal-sftp"),
    )
    program = shutil.which("sshd") or "/usr/sbin/sshd"  # It insists on an absolute path.
    jail = 'mount -t tmpfs -o mode=755 none /var; mkdir /var/empty; exec "$@"'
    command = ["sh", "-ec", jail, "sh", build.resolve() / "sshd"] if build else [program]
    return start(host, port, *with_accounts(host, failure_delay), *command, "-De", "-f", configuration)


def dropbear(host: Host, port: int = 22) -> Server:
    """Lets USER in with PASSWORD or `ssh_key(host)`."""
    key = workplace(host, "dropbear") / "key"
    host.run("dropbearkey", "-t", "ed25519", "-f", key)
    (home(host) / ".ssh").mkdir(exist_ok=True)
    shutil.copy(ssh_key(host).with_suffix(".pub"), home(host) / ".ssh/authorized_keys")
    return start(host, port, *with_accounts(host), "dropbear", "-FE", "-r", key, "-p", port)


def vsftpd(host: Host, port: int = 21, *, tries: int = 3, failure_delay: bool = False) -> Server:
    configuration = _configure(
        workplace(host, "vsftpd"),
        *("listen=NO", "listen_ipv6=YES", f"listen_port={port}", "local_enable=YES", "write_enable=YES"),
        *("anonymous_enable=NO", "secure_chroot_dir=/run/sshd", "seccomp_sandbox=NO", "max_per_ip=0"),
        *("xferlog_enable=YES", f"vsftpd_log_file={host.folder}/logins.log"),
        *(f"max_login_fails={tries}", f"delay_failed_login={int(failure_delay)}", "isolate_network=NO"),
    )
    return start(host, port, *with_accounts(host), "vsftpd", configuration)


def socat(host: Host, port: int, program: str, *prefix: str) -> Server:
    """Hands each connection to a socat address, as inetd would."""
    listen = f"TCP6-LISTEN:{port},ipv6only=0,reuseaddr,fork,backlog=256"
    return start(host, port, *prefix, "socat", listen, program)


def telnetd(host: Host, port: int = 23) -> Server:
    """Notes each password that is tried as a line of logins.log."""
    return socat(host, port, "EXEC:/usr/sbin/telnetd,nofork", *with_accounts(host))


def redis(host: Host, port: int = 6379, *, connections: int = 10_000) -> Server:
    options = ["--port", port, "--dir", workplace(host, "redis"), "--save", "", "--requirepass", PASSWORD]
    return start(host, port, "redis-server", *options, "--maxclients", connections)


def postgres(host: Host, port: int = 5432, *, method: str = "md5") -> Server:
    """USER owns the database `postgres`. `method` is md5 or scram-sha-256."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder = workplace(host, "postgres", NOBODY)
    (folder / "password").write_text(PASSWORD)
    (folder / "password").chmod(0o644)
    data = folder / "data"
    nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    # Its shared memory goes with its own namespaces, however it ends.
    private = ["unshare", "--ipc", "--mount", "sh", "-ec", 'mount -t tmpfs none /dev/shm; exec "$@"', "sh"]
    options = ["-N", "--no-locale", "-U", USER, "-A", method, "--pwfile", folder / "password"]
    host.run(*nobody, programs / "initdb", *options, data, cwd=folder)
    (data / "pg_hba.conf").write_text(f"host all all all {method}\n")
    options = ["-D", data, "-p", port, "-h", "*", "-k", "", "-F", "-N", 200]
    server = start(host, port, *private, *nobody, programs / "postgres", *options)
    wait_until(lambda: "ready" in (data / "postmaster.pid").read_text(), "PostgreSQL")
    return server


def mariadb(host: Host, port: int = 3306) -> Server:
    folder = workplace(host, "mariadb")
    options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M", "--user=root"]
    options.append(f"--tmpdir={folder}")
    host.run("mariadb-install-db", *options, "--skip-test-db", "--skip-name-resolve")
    first = _configure(folder, f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';")
    options += [f"--port={port}", f"--socket={folder}/socket", f"--init-file={first}", "--skip-name-resolve"]
    return start(host, port, "mariadbd", *options, "--max-connect-errors=1000000")


def mosquitto(host: Host, port: int = 1883, *, connections: int = -1) -> Server:
    """Lets in USER with PASSWORD, and clients that give no name."""
    folder = workplace(host, "mqtt")
    host.run("mosquitto_passwd", "-b", "-c", folder / "users", USER, PASSWORD)
    (folder / "users").chmod(0o644)
    lines = f"listener {port}", f"max_connections {connections}", "allow_anonymous true"
    return start(host, port, "mosquitto", "-c", _configure(folder, *lines, f"password_file {folder}/users"))


def xrdp(host: Host, port: int = 3389) -> Server:
    """Negotiates RDP and TLS. It has no desktop behind it, so every login fails."""
    configuration = _configure(
        workplace(host, "xrdp"),
        *("[Globals]", f"port={port}", "fork=true", "security_layer=negotiate", "crypt_level=high"),
        "certificate={}\nkey_file={}".format(*certificate(host)),
        *("require_credentials=true", "[Logging]", "LogFile=/dev/null", "EnableSyslog=false"),
    )
    return start(host, port, *with_accounts(host), "xrdp", "--nodaemon", "--config", configuration)


def dnsmasq(host: Host, port: int = 53, *, large: int = 3000) -> Server:
    """Answers for every name under .test. The TXT record of large.test has about `large` bytes."""
    configuration = _configure(
        workplace(host, "dnsmasq"),
        *(f"port={port}", "no-resolv", "no-hosts", "pid-file=", "edns-packet-max=4096", "local=/#/"),
        *(f"address=/test/{host.ipv4}", f"address=/test/{host.ipv6}"),
        *(f"txt-record=large.test,{part:0200}" for part in range(large // 213 + 1)),
    )
    return start(host, port, "dnsmasq", "--keep-in-foreground", "-C", configuration, protocol="udp")
