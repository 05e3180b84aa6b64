import pytest

from tests.daemon.running import COMMAND


def test_config_check_and_example(cloudidsd, tmp_path):
    path = tmp_path / "config.toml"
    path.write_text(cloudidsd("config", "example").stdout)
    assert cloudidsd("config", "check", path).stdout == f"valid: {path}\n"
    path.write_text('model = "gone"')
    done = cloudidsd("config", "check", "--config", path)
    assert done.returncode == 2 and "gone" in done.stderr


@pytest.mark.network
def test_doctor_passes_a_sound_machine_and_changes_nothing(sensor):
    done = sensor.run(COMMAND, "doctor", "-i", "eth0", "--state-dir", sensor.folder / "state")
    assert f"home is {sensor.ipv4}/32" in done.stdout and "FAIL" not in done.stdout
    assert not (sensor.folder / "state").exists()


@pytest.mark.network
def test_doctor_says_how_to_mend_each_fault(sensor):
    config, state = sensor.folder / "config.toml", sensor.folder / "state"
    config.write_text(
        'model = "gone"\n[capture]\ninterfaces = ["eth0"]\n'
        '[alerts.sinks.hook]\ntype = "webhook"\nurl = "http://127.0.0.1:9/secret"'
    )
    state.mkdir()
    (state / "incidents.db").write_text("no database" * 100)
    sensor.ip("link set eth0 down")
    command = ["setpriv", "--bounding-set=-net_raw", COMMAND, "doctor", "-c", config, "--state-dir", state]
    done = sensor.run(*command, check=False)
    failures = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("FAIL")}
    advice = {
        "rights": "use sudo",
        "interface": "ip link set",
        "bundle": "the setting `model`",
        "disk": "move the file away",
        "sink": "[alerts.sinks.hook]",
    }
    assert done.returncode == 1 and "secret" not in done.stdout
    assert all(text in failures[subject] for subject, text in advice.items()), done.stdout
