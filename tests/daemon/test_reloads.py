"""The unit's reload commands against a real daemon."""

import os
import re
import shlex

import pytest

from tests.conftest import ROOT
from tests.daemon.running import COMMAND, Daemon

pytestmark = pytest.mark.network
GOOD = '[capture]\ninterfaces = ["eth0"]'


def test_a_refused_reload_fails_and_doctor_knows_until_it_is_mended_or_the_daemon_is_gone(sensor):
    daemon = Daemon(sensor, config=GOOD)

    def reload(config):
        daemon.config.write_text(config)
        unit = (ROOT / "systemd/cloudidsd.service").read_text()
        (line,) = re.findall("^ExecReload=/usr/local/bin/cloudidsd (.*)", unit, re.MULTILINE)
        arguments = shlex.split(line.replace("$MAINPID", str(daemon.process.pid)))
        environment = os.environ | {"STATE_DIRECTORY": str(daemon.state)}
        return sensor.run(COMMAND, *arguments, env=environment, check=False)

    def doctor():
        return sensor.run(COMMAND, "doctor", "-i", "eth0", "--state-dir", daemon.state, check=False).stdout

    done = reload(GOOD.replace("eth0", "eth9"))
    assert done.returncode == 2 and "no interface is named 'eth9'" in done.stderr
    assert re.search("FAIL +reload .*'eth9'", doctor())
    assert reload(GOOD).returncode == 0 and "reloaded; " in daemon.log
    assert "reload" not in doctor().replace(str(daemon.state), "")
    assert "unknown key `typo`" in reload("typo = 1").stderr
    daemon.process.kill()
    daemon.process.wait()
    assert "refused" not in doctor().replace(str(daemon.state), "")
