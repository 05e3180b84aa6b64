"""Runs nft and ss."""

import os
import shutil
import subprocess

from cloudidsd.errors import InputError
from cloudidsd.views.text import printable

PACKAGES = {"nft": "nftables", "ss": "iproute2"}
_SYSTEM_PATH = ("/usr/sbin", "/usr/bin", "/sbin", "/bin")
_PATIENCE_SECONDS = 20
_RIGHTS = (
    "the firewall needs CAP_NET_ADMIN: use sudo, or give the service the drop-in that "
    "`cloudidsd blocks drop-in` prints"
)


def run(program: str, *arguments: str, feed: str = "") -> str:
    """Its output. Any failure is an InputError."""
    path = shutil.which(program, path=os.pathsep.join([*_SYSTEM_PATH, *os.get_exec_path()]))
    if not path:
        raise InputError(f"blocking needs the program {program}; install {PACKAGES[program]}")
    try:
        done = subprocess.run(
            [path, *arguments],
            input=feed,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            env={"LC_ALL": "C"},
            start_new_session=True,  # so that Ctrl-C reaches the daemon alone
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{program} failed: {getattr(error, 'strerror', 'timed out')}") from None
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        raise InputError(_RIGHTS if "not permitted" in reason else printable(f"{program} failed: {reason}"))
    return done.stdout
