"""Makes the installation that is running into the system's service, and takes it away again."""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cloudidsd.daemon.config import DEFAULT_CONFIG, drop_in_folder, load_config
from cloudidsd.daemon.shipped import shipped_text
from cloudidsd.errors import InputError
from cloudidsd.host.logs.following import describe_logs
from cloudidsd.storage.layout import SERVICE_STATE

log = logging.getLogger(__name__)

NAME = "cloudidsd"
UNIT = Path("/etc/systemd/system/cloudidsd.service")
COLLECTOR_UNIT = UNIT.with_name("cloudidsd-collect.service")
LOGS_UNIT = UNIT.with_name("cloudidsd-logs.service")
COMMAND = Path("/usr/local/bin/cloudidsd")
CACHE = Path("/var/cache/cloudidsd")
CACHE_VARIABLES = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")  # as in the unit
RELEASES = Path("/opt/cloudidsd")
HIDDEN_FROM_UNIT = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
ACCOUNT = f'u {NAME} - "cloudidsd network intrusion detection" {SERVICE_STATE}\n'
JOURNAL_LINES = 15


def install() -> None:
    """The service that is running goes on until this installation has shown that it can take over."""
    _require_systemd()
    program = _reachable_program()
    _run("systemd-sysusers", "-", feed=ACCOUNT)
    _write_configuration()
    old_machine_code = list(CACHE.glob("*"))
    _prepare(program)
    old_program = COMMAND.readlink() if COMMAND.is_symlink() else None
    old_unit = UNIT.read_text() if UNIT.exists() else None
    try:
        _start(program, shipped_text(UNIT.name))
    except InputError as error:
        journal = ["journalctl", "--no-pager", "--unit", NAME, "--lines", str(JOURNAL_LINES)]
        subprocess.run(journal, stdout=sys.stderr, check=False)
        if not (old_program and old_unit) or old_program == program:
            raise InputError("the service does not start; its log is above") from error
        _start(old_program, old_unit)
        raise InputError("the new version does not start, so the old one runs again; see above") from error
    _start_reader_of_logs()
    if COLLECTOR_UNIT.exists():
        _run("systemctl", "try-restart", COLLECTOR_UNIT.name)
    if old_program not in (None, program):
        for folder in old_machine_code:
            shutil.rmtree(folder, ignore_errors=True)
    log.info("the service is running; next, try `sudo cloudidsd doctor` and `sudo cloudidsd alerts list`")


def uninstall(*, purge: bool) -> None:
    _require_systemd()
    for unit in filter(Path.exists, (LOGS_UNIT, UNIT)):
        _run("systemctl", "disable", "--now", unit.name)
        unit.unlink()
        _run("systemctl", "daemon-reload")
    _remove(CACHE)
    if not purge:
        log.info(
            "the service is removed; the command, %s and %s are kept", DEFAULT_CONFIG.parent, SERVICE_STATE
        )
        return
    log.info("removing the service with its configuration, incidents and releases")
    if COMMAND.is_symlink():
        COMMAND.unlink()
    overrides = (unit.with_name(f"{unit.name}.d") for unit in (UNIT, LOGS_UNIT))
    for folder in (SERVICE_STATE, DEFAULT_CONFIG.parent, *overrides, RELEASES):
        _remove(folder)


def _require_systemd() -> None:
    if os.geteuid() != 0:
        raise InputError("changing the service needs root: use sudo")
    if not Path("/run/systemd/system").is_dir():
        raise InputError("systemd does not run this machine; have its own supervisor start `cloudidsd run`")


def _reachable_program() -> Path:
    program = Path(sys.argv[0]).resolve()
    for path in (program, Path(sys.executable).resolve(), Path(__file__).resolve()):
        if any(path.is_relative_to(hidden) for hidden in HIDDEN_FROM_UNIT):
            raise InputError(
                f"the service cannot see {str(path)!r}; run `sudo systemd/install.sh` from the "
                f"checkout, which installs into {RELEASES}"
            )
    return program


def _write_configuration() -> None:
    # Sinks hold secrets. With the setgid bit, a file that root adds later is readable by the service.
    for folder in (DEFAULT_CONFIG.parent, drop_in_folder(DEFAULT_CONFIG)):
        folder.mkdir(exist_ok=True)
        shutil.chown(folder, group=NAME)
        folder.chmod(0o2750)
    if not DEFAULT_CONFIG.exists():
        DEFAULT_CONFIG.write_text(shipped_text(DEFAULT_CONFIG.name))
        DEFAULT_CONFIG.chmod(0o640)


def _prepare(program: Path) -> None:
    """Checks the configuration and compiles as the service's user, so that the restart is short."""
    CACHE.mkdir(mode=0o700, exist_ok=True)
    shutil.chown(CACHE, NAME, NAME)
    try:
        done = subprocess.run(
            [program, "service", "prepare"],
            user=NAME,
            group=NAME,
            extra_groups=[],
            cwd="/",
            umask=0o077,
            env=dict.fromkeys(CACHE_VARIABLES, str(CACHE)) | {"PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"the user {NAME} cannot run {str(program)!r}: {error.strerror}") from error
    if done.returncode:
        raise InputError("this version cannot run here, for the reason above; the service is unchanged")


def _start(program: Path, unit: str) -> None:
    if program != COMMAND:
        link = COMMAND.with_suffix(".new")
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        link.replace(COMMAND)
    _start_unit(UNIT, unit)


def _start_reader_of_logs() -> None:
    if LOGS_UNIT.is_symlink():  # the operator has masked it
        return
    _start_unit(LOGS_UNIT, shipped_text(LOGS_UNIT.name))
    log.info("following %s; [logs] in %s names others", describe_logs(load_config().logs), DEFAULT_CONFIG)


def _start_unit(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o644)
    _run("systemctl", "daemon-reload")
    _run("systemctl", "enable", path.name)
    _run("systemctl", "restart", path.name)


def _remove(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder)


def _run(*command: str, feed: str = "") -> None:
    done = subprocess.run(command, input=feed, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
