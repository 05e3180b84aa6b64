"""Which Python install.sh picks, on a made-up system in a folder."""

import os
import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT

PYTHON = """#!/bin/sh
[ "$2" = -c ] || {{ echo "venv by $0"; exit 1; }}
exec {python} -c "import sys; sys.version_info = (3, {minor}, 2, 'final', 0); $3"
"""


@pytest.mark.parametrize(
    ("pythons", "uv", "expected"),
    [
        ({"bin/python3": 11}, False, "venv by .*/bin/python3$"),
        ({"bin/python3": 14}, False, "venv by .*/bin/python3$"),
        ({"bin/python3": 10}, False, "needs Python 3.11 to 3.14"),
        ({"bin/python3": 15, "bin/python3.15": 15}, False, "needs Python 3.11 to 3.14"),
        ({"bin/python3": 15, "bin/python3.13": 13}, False, "venv by .*/python3.13$"),
        ({"bin/python3": 15, "local/bin/python3.12": 12}, False, "venv by .*/python3.12$"),
        ({"bin/python3": 15}, True, "uv venv .*only-managed --python 3.13"),
    ],
)
def test_only_a_python_that_the_pins_have_wheels_for_is_used(tmp_path, pythons, uv, expected):
    programs = {f"usr/{name}": PYTHON.format(python=sys.executable, minor=n) for name, n in pythons.items()}
    programs["path/id"] = "#!/bin/sh\necho 0\n"
    if uv:
        programs["path/uv"] = '#!/bin/sh\necho uv "$@"; exit 1\n'
    script = (ROOT / "systemd/install.sh").read_text()
    programs["install.sh"] = re.sub("/(usr|opt)/", rf"{tmp_path}/\1/", script)
    for name, text in programs.items():
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)
    environment = {"PATH": f"{tmp_path}/path:{os.defpath}"}
    done = subprocess.run([tmp_path / "install.sh"], env=environment, capture_output=True, text=True)
    assert re.search(expected, done.stdout + done.stderr, re.M)
