"""The program behind an incident, from the wire to what the operator reads."""

import pytest

from lab.guests import BRIDGE, container, control_group
from tests.daemon.running import Daemon, meta, parties, scrape


@pytest.mark.network
def test_a_containers_scan_is_one_incident_that_names_it(sensor, peer, cloudidsd, needs):
    needs("nmap", "nft")
    with container(sensor, "172.29.0.2") as box:
        daemon = Daemon(sensor, "-i", "eth0", "-i", BRIDGE)
        with control_group(sensor, "lxc.payload.<b>shop") as in_container:
            in_container(box, "nmap", "-n", "-Pn", "-sS", "--max-rate=2000", "-p1-1000", peer.ipv4).wait(60)
        alert = daemon.wait_for_alert("port_scan")
        samples = scrape(sensor)
        assert samples["own_incidents_total", "known"] == samples["active_incidents", "high"] == 1
        assert samples["open_intrusions", "high"] == 1
        status = cloudidsd("status", "--state-dir", daemon.state)
        assert (
            status.returncode == 2 and "container <b>shop" in status.stdout and "journal: ok" in status.stdout
        )
        assert cloudidsd("status", "--sensor-only", "--state-dir", daemon.state).returncode == 0
        daemon.stop()
    assert {meta(each, "incident_id") for each in daemon.alerts()} == {meta(alert, "incident_id")}
    assert parties(alert) == ("port_scan", sensor.ipv4, peer.ipv4)
    named = [meta(alert, key) for key in ("priority", "user", "process", "container", "container_ip")]
    assert named == ["high", "root", "nmap", "<b>shop", "172.29.0.2"]
    shown = cloudidsd("alerts", "show", meta(alert, "incident_id"), "--state-dir", daemon.state).stdout
    assert "user root, container <b>shop at 172.29.0.2" in shown and "/usr/bin/nmap" in shown
