"""What the Debian package's postinst does with the service's own set-up code."""

import logging
import shutil
import subprocess
from pathlib import Path

from cloudidsd.daemon import service
from cloudidsd.daemon.service import COMMAND, NAME, RELEASES, UNIT
from cloudidsd.errors import InputError

log = logging.getLogger(__name__)

PROGRAM = Path("/usr/bin/cloudidsd")
SCRIPT_MARK = "`cloudidsd service install` replaces this file"
"""In the first line of the units of every release. The maintainer scripts look for it too."""


def configure() -> None:
    service.make_account()
    service.protect_configuration()
    units = {unit: unit.read_text() for unit in UNIT.parent.glob(f"{NAME}*") if _is_from_script(unit)}
    if units or (COMMAND.is_symlink() and COMMAND.resolve().is_relative_to(RELEASES)):
        _take_over(units)


def _is_from_script(unit: Path) -> bool:
    return unit.is_file() and SCRIPT_MARK in unit.read_text()


def _take_over(units: dict[Path, str]) -> None:
    """From `service install`, whose service goes on unless the package's can run in its place."""
    is_running = UNIT in units and not subprocess.call(["systemctl", "--quiet", "is-active", NAME])
    if is_running:
        service.prepare(PROGRAM)
    old_program = COMMAND.readlink() if COMMAND.is_symlink() else None
    for unit in units:
        service.run("systemctl", "disable", unit.name)
        unit.unlink()
    if old_program:
        service.link_command(PROGRAM)  # drop-ins, a collector's unit and the operator's scripts name it
    if is_running:
        try:
            service.run("systemctl", "daemon-reload")
            service.run("systemctl", "restart", UNIT.name)
        except InputError as error:
            service.show_journal()
            service.link_command(old_program or COMMAND)
            for unit, text in units.items():
                service.start_unit(unit, text)
            raise InputError("the package's service does not start, so the old one runs again") from error
    for folder in (RELEASES, *service.CACHE.glob("*")):
        shutil.rmtree(folder, ignore_errors=True)
    log.info("took over from install.sh; the configuration and all incidents are kept")
