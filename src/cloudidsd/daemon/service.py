"""Makes the installation that is running into the system's service, and takes it away again."""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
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
PROGRAMS_UNIT = UNIT.with_name("cloudidsd-programs.service")
PACKAGED_UNIT = Path("/usr/lib/systemd/system", UNIT.name)
COMMAND = Path("/usr/local/bin/cloudidsd")
CACHE = Path("/var/cache/cloudidsd")
CACHE_VARIABLES = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")  # as in the unit
RELEASES = Path("/opt/cloudidsd")
HIDDEN_FROM_UNIT = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
ACCOUNT = f'u {NAME} - "cloudidsd network intrusion detection" {SERVICE_STATE}\n'
JOURNAL_LINES = 15


def is_installed() -> bool:
    return UNIT.exists() or PACKAGED_UNIT.exists()


def install() -> None:
    """The service that is running goes on until this installation has shown that it can take over."""
    _require_systemd()
    program = _reachable_program()
    make_account()
    _write_configuration()
    old_machine_code = list(CACHE.glob("*"))
    old_program = COMMAND.readlink() if COMMAND.is_symlink() else None
    _compile(program, old_program)
    prepare(program)
    old_unit = UNIT.read_text() if UNIT.exists() else None
    try:
        _start(program, shipped_text(UNIT.name))
    except InputError as error:
        show_journal()
        if not (old_program and old_unit) or old_program == program:
            raise InputError("the service does not start; its log is above") from error
        _start(old_program, old_unit)
        raise InputError("the new version does not start, so the old one runs again; see above") from error
    _start_helpers()
    if COLLECTOR_UNIT.exists():
        run("systemctl", "try-restart", COLLECTOR_UNIT.name)
    if old_program not in (None, program):
        for folder in old_machine_code:
            shutil.rmtree(folder, ignore_errors=True)
    log.info("the service is running; next, try `sudo cloudidsd doctor` and `sudo cloudidsd alerts list`")


def uninstall(*, purge: bool) -> None:
    _require_systemd()
    for unit in filter(Path.exists, (LOGS_UNIT, PROGRAMS_UNIT, UNIT)):
        run("systemctl", "disable", "--now", unit.name)
        unit.unlink()
        run("systemctl", "daemon-reload")
    _remove(CACHE)
    if not purge:
        log.info(
            "the service is removed; the command, %s and %s are kept", DEFAULT_CONFIG.parent, SERVICE_STATE
        )
        return
    log.info("removing the service with its configuration, incidents and releases")
    if COMMAND.is_symlink():
        COMMAND.unlink()
    overrides = (unit.with_name(f"{unit.name}.d") for unit in (UNIT, LOGS_UNIT, PROGRAMS_UNIT))
    for folder in (SERVICE_STATE, DEFAULT_CONFIG.parent, *overrides, RELEASES):
        _remove(folder)


def _require_systemd() -> None:
    if os.geteuid() != 0:
        raise InputError("changing the service needs root: use sudo")
    if PACKAGED_UNIT.exists():
        raise InputError(f"the service belongs to the package {NAME}; upgrade or remove it with apt")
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


def make_account() -> None:
    run("systemd-sysusers", "-", feed=ACCOUNT)


def protect_configuration() -> None:
    """Sinks hold secrets. With the setgid bit, a file that root adds later is readable by the service."""
    if DEFAULT_CONFIG.parent.group() == NAME:
        return  # from then on, its modes are the operator's
    for path in (DEFAULT_CONFIG.parent, *DEFAULT_CONFIG.parent.rglob("*")):
        if not path.is_symlink():
            shutil.chown(path, group=NAME)
            path.chmod(0o2750 if path.is_dir() else 0o640)


def _write_configuration() -> None:
    drop_in_folder(DEFAULT_CONFIG).mkdir(parents=True, exist_ok=True)
    protect_configuration()
    if not DEFAULT_CONFIG.exists():
        DEFAULT_CONFIG.write_text(shipped_text(DEFAULT_CONFIG.name))
        DEFAULT_CONFIG.chmod(0o640)


def _compile(program: Path, old_program: Path | None) -> None:
    """As root and into the installation, since root may not run what the service's user has compiled."""
    from cloudidsd.kernel_cache import INSTALLED
    from cloudidsd.shortcuts import KNOWN_NUMBA

    if not (KNOWN_NUMBA and os.access(INSTALLED.parent, os.W_OK)):
        return
    if old_program and old_program.is_relative_to(RELEASES) and not INSTALLED.exists():
        # Kernels are named after their source, so those that have not changed are of use again.
        for folder in old_program.parent.parent.glob(f"lib/*/site-packages/{NAME}/{INSTALLED.name}"):
            shutil.copytree(folder, INSTALLED)
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"NUMBA_CACHE_DIR": scratch, "PATH": os.defpath}
        if subprocess.call([program, "service", "compile"], env=environment):
            raise InputError("compiling failed, which takes about 1 GB of memory; the service is unchanged")


def prepare(program: Path) -> None:
    """Tries the configuration as the service's user."""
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


def show_journal() -> None:
    journal = ["journalctl", "--no-pager", "--unit", NAME, "--lines", str(JOURNAL_LINES)]
    subprocess.run(journal, stdout=sys.stderr, check=False)


def link_command(program: Path) -> None:
    if program != COMMAND:
        link = COMMAND.with_suffix(".new")
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        link.replace(COMMAND)


def _start(program: Path, unit: str) -> None:
    link_command(program)
    start_unit(UNIT, unit)


def is_masked(unit: Path) -> bool:
    return unit.is_symlink()


def _start_helpers() -> None:
    for unit in (LOGS_UNIT, PROGRAMS_UNIT):
        if not is_masked(unit):
            start_unit(unit, shipped_text(unit.name))
    if not is_masked(LOGS_UNIT):
        log.info("following %s; [logs] in %s names others", describe_logs(load_config().logs), DEFAULT_CONFIG)


def start_unit(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o644)
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", path.name)
    run("systemctl", "restart", path.name)


def _remove(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(folder)


def run(*command: str, feed: str = "") -> None:
    done = subprocess.run(command, input=feed, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())}")
