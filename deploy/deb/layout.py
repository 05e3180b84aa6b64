"""The checkout, and the tree that becomes the package."""

import subprocess
from pathlib import Path
from typing import Any

NAME = "cloudidsd"
CHECKOUT = Path(__file__).resolve().parents[2]
FILES = Path(__file__).with_name("files")
WORK = CHECKOUT / "build/deb"
TREE = WORK / "debian" / NAME  # where dpkg's tools look for it
RUNTIME = TREE / "usr/lib" / NAME
PYTHON = RUNTIME / "bin/python3"
LIBRARIES = RUNTIME / "lib/python3/dist-packages"


def output(*command: object, **options: Any) -> str:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, **options)
    return str(done.stdout)


def write(path: str, content: str | bytes, mode: int = 0o644) -> None:
    (file := TREE / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    file.chmod(mode)
