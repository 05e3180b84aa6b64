from cloudidsd.capture.frames import Frames
from cloudidsd.daemon.sensor import Sensor
from cloudidsd.pipeline import Pipeline
from cloudidsd.units import HOUR
from tests.traffic import CLIENT, SERVER, START, Traffic, default_bundle, ip, tcp


class Capture(list):
    def stop(self):
        pass


def test_connections_that_all_end_at_a_step_of_the_clock_are_handed_out_in_parts():
    traffic, count = Traffic(), 50_000
    ports = range(2000, 2000 + count)
    traffic.flood(ip(CLIENT, SERVER, tcp(1, 5432, "PA", 100)), count, at=0, src_port=ports)
    traffic.flood(ip(SERVER, CLIENT, tcp(5432, 1, "PA", 100, ack=100)), count, at=0.001, dst_port=ports)
    whole, parts = traffic.whole(), []
    capture = Capture([*traffic.frames(), Frames(whole.data, whole.index[:0], START + 5 * HOUR)])
    sensor = Sensor(capture, Pipeline(default_bundle()), [lambda findings: parts.append(findings.records)])
    sensor.start()
    sensor._thread.join()  # `stop` would not wait for a first compilation
    assert sensor.stop()
    assert sum(rows["is_final"].sum() for part in parts for rows in part) == count
    assert max(sum(rows.nbytes for rows in part) for part in parts) < 4_000_000
