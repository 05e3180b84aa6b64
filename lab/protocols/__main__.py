"""python -m lab.protocols agreement FOLDER...        names, paths and statuses beside tshark's
python -m lab.protocols ssh NEWER_OPENSSH FOLDER   logins at three real servers; needs root
python -m lab.protocols secrets                    a live daemon must keep no secret; needs root
python -m lab.protocols fuzz FOLDER [READER...]    guided fuzzing; needs `pip install atheris`
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.protocols import agreement, secrets, ssh
from tests.hostile.fuzz import PROTOCOLS


def fuzz(folder: Path, readers: Sequence[str], seconds: int, jobs: int) -> None:
    def run(reader: str) -> bool:
        command = ["-m", "tests.hostile.fuzz", "guided", reader, str(folder / reader), f"--seconds={seconds}"]
        done = subprocess.run([sys.executable, *command], capture_output=True, text=True, errors="replace")
        ending = re.search(r"^Done .*", done.stderr, re.MULTILINE)
        print(f"{reader}: {ending[0] if ending else (done.stdout + done.stderr)[-3000:]}", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(jobs) as pool:
        sys.exit(not all(list(pool.map(run, readers or PROTOCOLS))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    (command := commands.add_parser("agreement")).set_defaults(run=agreement.compare)
    command.add_argument("folders", type=Path, nargs="+")
    (command := commands.add_parser("ssh")).set_defaults(run=ssh.check)
    command.add_argument("newer", type=Path, help="the folder of OpenSSH 10's ssh and sshd")
    command.add_argument("folder", type=Path)
    command.add_argument("--count", type=int, default=1000)
    commands.add_parser("secrets").set_defaults(run=secrets.check)
    (command := commands.add_parser("fuzz")).set_defaults(run=fuzz)
    command.add_argument("folder", type=Path)
    command.add_argument("readers", nargs="*", metavar="|".join(PROTOCOLS))
    command.add_argument("--seconds", type=int, default=300)
    command.add_argument("--jobs", type=int, default=1)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
