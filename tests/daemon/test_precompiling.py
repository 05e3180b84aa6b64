"""An installation holds all the machine code that its commands need. A new kernel joins `precompiling`."""

import subprocess
import sys

from tests.conftest import ROOT
from tests.test_jit import KERNEL_FILES, PACKAGE
from tests.zeek import logs

PROGRAM = """
import importlib, shlex, sys
from cloudidsd.cli import app
from cloudidsd.daemon.precompiling import run_every_kernel
from cloudidsd.kernel_cache import KernelCache

def signatures():
    found = (each for module in sys.argv[1:] for each in vars(importlib.import_module(module)).values())
    kernels = [each for each in found if isinstance(getattr(each, "_cache", None), KernelCache)]
    return {f"{each.__module__}.{each.__name__}": len(each.signatures) for each in kernels}

run_every_kernel()
before = signatures()
assert len(before) > 30 and all(before.values()), [name for name in before if not before[name]]
for line in sys.stdin:
    app(shlex.split(line), standalone_mode=False)
    assert signatures() == before, (line, signatures().items() - before.items())
"""
REQUEST = '198.18.0.9 - - [04/Jan/2027:15:03:28 +0000] "GET /.env HTTP/1.1" 404 9 "-" "curl"\n'


def test_no_command_needs_a_kernel_that_was_not_compiled_beforehand(tmp_path):
    names = [logs.dns(at, "www.example.org", [logs.SERVER]) for at in range(3)]
    logs.write(tmp_path / "zeek", conn=[logs.conn(at) for at in range(3, 6)], dns=names)
    (tmp_path / "list").write_text("198.18.0.7\n198.18.0.2:4444\ndrop.test\n2001:db8::/32\n")
    (tmp_path / "access.log").write_text(REQUEST * 20)
    demo = ROOT / "pcaps/demo.pcap.gz"
    commands = [
        f"replay '{demo}' --home-net 198.18.0.1 --list list --log access.log --state-dir state",
        *(f"replay '{demo}' --model {path.stem}" for path in ROOT.glob("models/*.bundle")),
        *(f"extract '{demo}' --format {layout}" for layout in ("csv", "kdd41", "zeek")),
        "replay zeek --list list",
    ]
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in KERNEL_FILES]
    command = [sys.executable, "-c", PROGRAM, *modules]
    done = subprocess.run(command, input="\n".join(commands), cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode, done.stderr
