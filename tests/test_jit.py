"""Compiled code is never stale, starts lean, and runs on any release of Numba."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cloudidsd import jit, kernel_cache

PACKAGE = Path(jit.__file__).parent
MODULES = {
    "outer.py": """
from cloudidsd.jit import kernel
from cloudidsd.stage import (
    middle,
)

@kernel
def answer():
    return middle.doubled()
""",
    "stage/__init__.py": "",
    "stage/middle.py": """
from cloudidsd.inner import NUMBER
from cloudidsd.jit import helper

@helper
def doubled():
    return 2 * NUMBER
""",
    "inner.py": "NUMBER = 1\n",
    "__init__.py": "",
}
ASK = "from cloudidsd.outer import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "cloudidsd"
    (package / "stage").mkdir(parents=True)
    for name in ("jit.py", "kernel_cache.py", "shortcuts.py", "bitcode.py", "libraries.py"):
        shutil.copy(PACKAGE / name, package)
    for name, source in MODULES.items():
        (package / name).write_text(source)
    return package


def run(package, code, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")} | variables
    return subprocess.check_output([sys.executable, "-Bc", code], cwd=package.parent, env=environment).split()


OTHER_NUMBA = """
import numba
from numba.core import caching, dispatcher

numba.__version__ = "0.99.0"
load = caching.Cache._load_overload
del caching.Cache._load_overload
caching.Cache.load_overload = lambda cache, *given: given[1].refresh() or load(cache, *given)
dispatcher.Dispatcher.get_call_template = property(dispatcher.Dispatcher.get_call_template.__get__)
"""


def test_kernels_run_and_are_cached_on_a_numba_with_other_internals(package):
    assert run(package, OTHER_NUMBA + ASK) == [b"2", b"0"]
    assert run(package, OTHER_NUMBA + ASK) == [b"2", b"1"]


@pytest.mark.parametrize("numba", ["", OTHER_NUMBA], ids=["known", "other"])
def test_llvms_code_does_not_stay_resident(package, numba):
    mappings = b" ".join(run(package, f"{numba}{ASK}; print(open('/proc/self/smaps').read())"))
    (kilobytes,) = re.findall(rb"r-xp \S+ \S+ \S+ \S+/libllvmlite\.so .*? Rss: (\d+)", mappings)
    assert int(kilobytes) < 10_000


def test_a_kernel_whose_bitcode_was_discarded_can_still_be_called_by_new_code(package):
    sparing = "from cloudidsd.bitcode import load_without_bitcode; load_without_bitcode(); "
    call = "; import numba; print(numba.njit(lambda: answer() + 1)())"
    assert run(package, ASK) == [b"2", b"0"]
    assert run(package, sparing + ASK + call) == [b"2", b"1", b"3"]


def test_an_edit_two_imports_away_is_compiled_anew_and_nothing_else_is(package):
    def answer_and_cache_hits():
        return run(package, ASK)

    assert answer_and_cache_hits() == [b"2", b"0"]
    (package / "unrelated.py").write_text("")
    assert answer_and_cache_hits() == [b"2", b"1"]
    # As an upgrade can leave it: the same size and the same date.
    inner = package / "inner.py"
    before = inner.stat()
    inner.write_text("NUMBER = 4\n")
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert answer_and_cache_hits() == [b"8", b"0"]


def own_imports(path):
    """By Python's own parser, so that no way of writing an import escapes."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in {parent, *(parent + alias.name for alias in node.names)}:
                file = PACKAGE.parent / f"{name.strip('.').replace('.', '/')}.py"
                if name.startswith("cloudidsd") and file.is_file():
                    yield file


KERNEL_FILES = [path for path in sorted(PACKAGE.rglob("*.py")) if "kernel\ndef " in path.read_text()]


@pytest.mark.parametrize("path", KERNEL_FILES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_a_kernels_digest_covers_everything_that_its_file_imports(path, monkeypatch):
    needed, waiting = set(), [path]
    while waiting:
        needed.add(file := waiting.pop())
        waiting += set(own_imports(file)) - needed
    read, read_text = set(), Path.read_text
    monkeypatch.setattr(
        Path, "read_text", lambda file, **options: read.add(file) or read_text(file, **options)
    )
    module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    jit.source_digest.__wrapped__(module)
    assert needed <= read


def test_nothing_is_cached_except_through_jit():
    assert len(KERNEL_FILES) > 5
    assert [path.name for path in PACKAGE.rglob("*.py") if "cache=True" in path.read_text()] == ["jit.py"]


def test_a_warm_start_loads_neither_the_compiler_nor_scipy():
    code = """
import sys
from cloudidsd.model.bundle import load_bundle
from cloudidsd.pipeline import Pipeline
Pipeline(load_bundle("default"), keep_evidence=True).warm_up()
print(sorted({"numba.np.linalg", "scipy.linalg"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


SHARE = "; from cloudidsd.kernel_cache import share; share()"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a folder away")


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_shared_code_serves_a_user_who_can_write_nowhere_until_its_source_changes(package):
    run(package, f"import os; os.umask(0o077); {ASK}{SHARE}")
    shared = files_in(package / "compiled")
    assert {path.stat().st_mode & 0o777 for path in shared} == {0o644}
    shutil.rmtree(package.parent / "cache")
    before, nowhere = files_in(package), {"NUMBA_CACHE_DIR": "/proc/none", "XDG_CACHE_HOME": "/proc/none"}
    assert run(package, ASK, **nowhere) == [b"2", b"1"]
    (package / "inner.py").write_text("NUMBER = 4\n")
    assert run(package, ASK, **nowhere) == [b"8", b"0"]
    assert files_in(package) == before
    run(package, ASK + SHARE)
    assert len(files_in(package / "compiled")) == len(shared) and not any(map(Path.exists, shared))


@needs_root
@pytest.mark.parametrize("variable", ["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"])
def test_root_loads_nothing_from_a_cache_that_another_user_can_write(package, variable):
    (package / "compiled").mkdir()
    cache = package.parent / "cache"
    environment = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": "/proc/none", variable: str(cache)}
    run(package, ASK, **environment)
    assert run(package, ASK, **environment) == [b"2", b"1"]
    os.chown(cache, 65534, 0)
    assert run(package, ASK, **environment) == [b"2", b"0"]


@needs_root
@pytest.mark.parametrize(
    ("outer", "inner", "trusted"),
    [(0o755, 0o755, True), (0o1777, 0o700, True), (0o775, 0o700, False), (0o755, 0o1777, False)],
)
def test_a_folder_is_trusted_by_its_whole_path_and_through_links(tmp_path, outer, inner, trusted):
    (cache := tmp_path / "outer/inner").mkdir(parents=True)
    cache.chmod(inner)
    cache.parent.chmod(outer)
    (link := tmp_path / "link").symlink_to(cache)
    assert [kernel_cache._only_root_can_change(path) for path in (cache, link)] == [trusted] * 2


@jit.kernel
def _weighted(tables, values):
    total = 0
    for place in range(len(values)):
        total += tables[0][place] * values[place]
    return total


def test_a_bound_kernel_follows_its_tables_and_the_types_of_its_other_arguments():
    weights, values = np.array([1, 10, 100]), np.arange(6)
    weighted = jit.bound(_weighted, (weights,))
    assert [weighted(values[:3]), weighted(values[::2]), weighted(values[:3] / 4)] == [210, 420, 52.5]
    weights[2] = 0
    assert weighted(values[:3]) == 10
