"""Records the headers that pass a host's interface."""

import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.network import PATIENCE, Host, LabError, wait_until
from lab.pcap import SNAP_LENGTH

BUFFER_KIB = 48 * 1024
FLUSH_SECONDS = 1.5
"""The kernel hands tcpdump a partly filled block after one second."""


@contextmanager
def recording(host: Host, path: Path, interface: str) -> Iterator[None]:
    """Writes a pcap file while the block runs. Raises if the kernel dropped a packet."""
    log = host.folder / "tcpdump.log"
    with log.open("w") as errors, path.open("wb") as output:
        options = ["-n", "-i", interface, "-s", SNAP_LENGTH, "-B", BUFFER_KIB, "-w", "-"]
        tcpdump = host.spawn("tcpdump", *options, stdout=output, stderr=errors)
    wait_until(lambda: "listening on" in log.read_text(), "tcpdump to start")
    yield
    time.sleep(FLUSH_SECONDS)
    tcpdump.send_signal(signal.SIGINT)
    tcpdump.wait(PATIENCE)
    if not re.search(r"^0 packets dropped by kernel", log.read_text(), re.MULTILINE):
        raise LabError(f"the recording is incomplete: {log.read_text()}")
