"""python -m deploy.deb leaves one package in dist/. docs/packaging.md has the settings."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
import tomllib
from datetime import UTC, datetime

from deploy.deb import documents, runtime, system
from deploy.deb.layout import CHECKOUT, FILES, NAME, PYTHON, RUNTIME, TREE, WORK, output, write

DIST = CHECKOUT / "dist"
NOBODY = f"{NAME} <{NAME}@packages.invalid>"


def main() -> None:
    if not (shutil.which("dpkg-shlibdeps") and runtime.SYSTEM_PYTHON.exists()):
        sys.exit("the package is built on Debian or Ubuntu: apt install dpkg-dev python3-venv")
    os.umask(0o022)
    now = datetime.fromtimestamp(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())), UTC)
    release = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    # Every later build is an upgrade, also one that only takes in a mended library.
    version = os.environ.get("DEB_VERSION") or f"{release}-{now:%Y%m%d%H%M%S}"
    maintainer = os.environ.get("DEB_MAINTAINER") or NOBODY
    output("dpkg", "--validate-version", version)
    source = "--showformat=${source:Package} (= ${source:Version})"
    python = output("dpkg-query", "--show", source, f"{runtime.SYSTEM_PYTHON.resolve().name}-minimal")

    shutil.rmtree(TREE.parent, ignore_errors=True)
    print("installing the libraries and compiling", flush=True)
    runtime.build()
    system.build()
    documents.build(version, maintainer, now, python)
    (TREE.parent / "changelog").write_text(documents.changelog(version, maintainer, now))
    (TREE.parent / "control").write_text((FILES / "control").read_text().replace("@MAINTAINER@", maintainer))
    _describe(python)
    print("compressing", flush=True)
    _pack()


def _describe(python: str) -> None:
    libraries = sorted(path for path in RUNTIME.rglob("*.so*") if path.is_file())
    # Wheels bring libraries of their own, which find each other only once their first one is loaded.
    private = {f"-l{path.parent}" for path in libraries if path.name.startswith("lib")}
    output("dpkg-shlibdeps", "--warnings=0", "--ignore-missing-info", *private, PYTHON, *libraries, cwd=WORK)
    output("dpkg-gencontrol", f"-P{TREE}", f"-Vpython:Built-Using={python}", cwd=WORK)
    files = [path for path in sorted(TREE.glob("usr/**/*")) if path.is_file() and not path.is_symlink()]
    sums = (f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(TREE)}\n" for path in files)
    write("DEBIAN/md5sums", "".join(sums))


def _pack() -> None:
    """dist/ keeps its old package until the new one is whole."""
    environment = {"DPKG_DEB_COMPRESSOR_TYPE": "xz"} | dict(os.environ)
    output("dpkg-deb", "--root-owner-group", "--build", TREE, TREE.parent, env=environment)
    (package,) = TREE.parent.glob("*.deb")
    DIST.mkdir(exist_ok=True)
    for old in DIST.glob(f"{NAME}_*.deb"):
        old.unlink()
    print(f"dist/{package.name}: {package.stat().st_size / 1e6:.0f} MB")
    shutil.move(package, DIST)


try:
    main()
except subprocess.CalledProcessError as error:
    sys.exit(f"{error.cmd[0]} failed, for the reason above")
