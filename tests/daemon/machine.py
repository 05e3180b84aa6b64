"""A Debian machine with a real systemd, booted on a test host's network."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from lab.network import wait_until

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "cloudidsd-tests")
SUITE, PYTHON = "bookworm", "3.11"
PACKAGES = "systemd,systemd-sysv,python3-venv"
SLOW = 900


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=SLOW, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def debian(suite=SUITE, packages=PACKAGES):
    """A root folder that is made once for each machine, from the mirror that apt uses."""
    CACHE.mkdir(parents=True, exist_ok=True)
    name = suite if packages == PACKAGES else f"{suite}-{packages}"
    root, partial = CACHE / name, CACHE / f"{name}.part"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
            assert mirrors, "apt knows no Debian mirror; run apt-get update"
            shutil.rmtree(partial, ignore_errors=True)
            # In a mount namespace of its own, an interrupted run leaves nothing mounted.
            options = ["--variant=minbase", f"--include={packages}"]
            run("unshare", "--mount", "debootstrap", *options, suite, partial, mirrors[0])
            partial.rename(root)
    return root


def fetch_wheels(folder, *requirements):
    """The machine has no way out, so its packages are fetched beforehand."""
    options = ["--quiet", "--only-binary=:all:", f"--python-version={PYTHON}", f"--dest={folder}"]
    run(sys.executable, "-m", "pip", "download", *options, *requirements)


class Machine:
    def __init__(self, root, init):
        self.root, self._init = root, init

    def sh(self, script, status=0):
        environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root", "LANG": "C.UTF-8"}
        command = [shutil.which("nsenter"), f"--target={self._init}", "--all", "/bin/sh", "-ec", script]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, env=environment, text=True, timeout=SLOW, **options)
        assert status in (None, done.returncode), f"{script}\n{done.stdout}\n{self.journal()}"
        return done.stdout.strip()

    def journal(self):
        return self.sh("journalctl --no-pager --unit cloudidsd", status=None)

    def unit(self, name):
        return self.sh(f"systemctl show cloudidsd --value --property {name}")


@contextmanager
def booted(host, root, suite=SUITE):
    run("cp", "--archive", "--reflink=auto", debian(suite), root)
    options = ["--register=no", "--keep-unit", "--console=pipe", "--link-journal=no", "--resolv-conf=off"]
    options += ["--kill-signal=SIGKILL"]  # an orderly shutdown would write all the packages to disk first
    options += [f"--network-namespace-path=/run/netns/{host.namespace}", f"--machine={host.namespace}"]
    log = root.with_suffix(".log")
    with log.open("w") as output:
        command = ["systemd-nspawn", "--boot", f"--directory={root}", *options]
        nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def init():
        assert nspawn.poll() is None, log.read_text()
        children = Path(f"/proc/{nspawn.pid}/task/{nspawn.pid}/children").read_text().split()
        ready = [pid for pid in children if Path(f"/proc/{pid}/root/run/systemd/private").exists()]
        return next((pid for pid in ready if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"), None)

    try:
        wait_until(init, "systemd")
        machine = Machine(root, init())
        machine.sh("systemctl is-system-running --wait", status=None)
        yield machine
    finally:
        nspawn.send_signal(signal.SIGTERM)
        nspawn.wait(SLOW)
        shutil.rmtree(root)
