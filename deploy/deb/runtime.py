"""/usr/lib/cloudidsd: a copy of Debian's Python, the pinned libraries, and all code compiled."""

import os
import platform
import shutil
import sys
from pathlib import Path

from deploy.deb.layout import CHECKOUT, LIBRARIES, NAME, PYTHON, RUNTIME, TREE, WORK, output

SYSTEM_PYTHON = Path("/usr/bin/python3")
EXTRAS = "fleet,notify"
# What every processor of an architecture can run. NumPy's wheels ask for the same.
PROCESSORS = {"x86_64": "x86-64-v2", "aarch64": "generic"}
SITECUSTOMIZE = """import os

# The processor that the package's machine code was compiled for.
os.environ.setdefault("NUMBA_CPU_NAME", "{}")
os.environ.setdefault("NUMBA_CPU_FEATURES", "")
"""
# Tools for developers, and modules that would each add a system library to the package's dependencies.
UNUSED_OF_PYTHON = """
    __pycache__ config-3* dist-packages distutils ensurepip idlelib lib2to3 pydoc_data test tkinter turtledemo
    venv cgi.py sitecustomize.py EXTERNALLY-MANAGED _test* *_test.* _xx* xx*
    _crypt.* _curses* _dbm.* _gdbm.* _tkinter.* _uuid.* nis.* readline.*
"""
# Tests, what only a compiler reads, Arrow's network clients with their own TLS, and Numba's thread pools.
UNUSED_OF_LIBRARIES = """
    bin **/tests **/*.pyi **/*.pyx **/*.pxd **/*.pxi **/*.tp **/*.a **/*.h **/*.c **/*.cpp **/.gitignore
    *.dist-info/direct_url.json *.dist-info/RECORD pyarrow/include pyarrow/includes pyarrow/src
    pyarrow/*flight* pyarrow/*azure* pyarrow/*gcs* pyarrow/*s3* pyarrow/libarrow*.so pyarrow/*.so.*.*
    joblib/test numba/np/ufunc/omppool.* numba/np/ufunc/tbbpool.*
"""


def build() -> None:
    _copy_python()
    _install_libraries()
    # Numba's own cache stays between builds, so that only kernels that have changed are compiled.
    run("from cloudidsd.cli import main; main()", "service", "compile", NUMBA_CACHE_DIR=str(WORK / "numba"))
    _remove(RUNTIME, "**/__pycache__")
    # Users cannot write bytecode there, and what root wrote would belong to no package.
    options = ["-q", "--invalidation-mode=unchecked-hash", "-s", TREE, "-p", "/"]
    output(PYTHON, "-IB", "-m", "compileall", *options, RUNTIME / "lib")


def run(code: str, *arguments: str, **variables: str) -> str:
    """With the package's Python, and none of the builder's settings."""
    return output(PYTHON, "-IBc", code, *arguments, env={"PATH": os.defpath, **variables})


def _copy_python() -> None:
    """It finds its library beside itself. OpenSSL, SQLite, expat and zlib stay the system's."""
    program = SYSTEM_PYTHON.resolve()
    PYTHON.parent.mkdir(parents=True)
    shutil.copy(program, PYTHON)
    library = RUNTIME / "lib" / program.name
    unused = shutil.ignore_patterns(*UNUSED_OF_PYTHON.split())
    shutil.copytree(Path("/usr/lib", program.name), library, symlinks=True, ignore=unused)
    (library / "sitecustomize.py").write_text(SITECUSTOMIZE.format(PROCESSORS[platform.machine()]))


def _install_libraries() -> None:
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    wheels = WORK / "wheel"
    shutil.rmtree(wheels, ignore_errors=True)
    output(*pip, "wheel", "--no-deps", f"--wheel-dir={wheels}", CHECKOUT)
    (wheel,) = wheels.glob(f"{NAME}-*.whl")
    options = ["--only-binary=:all:", "--no-compile", "--no-warn-conflicts", "--root-user-action=ignore"]
    options += [f"--constraint={CHECKOUT / 'constraints.txt'}", f"--target={LIBRARIES}"]
    output(*pip, f"--python={PYTHON}", "install", *options, f"{wheel}[{EXTRAS}]")
    _remove(LIBRARIES, UNUSED_OF_LIBRARIES)
    for path in LIBRARIES.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def _remove(folder: Path, patterns: str) -> None:
    for pattern in patterns.split():
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
