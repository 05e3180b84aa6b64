"""The search for a scanner whose tries are refused before we hear of them, so that no table shows them.

It still holds their sockets for a moment. If a process has new TCP sockets after a time in which this
machine did nothing but try new ports of the target, it made those tries, unless it accepts connections.
"""

import select
import time
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cloudidsd.capture.ring import EVERY_LINK
from cloudidsd.host.programs.listeners import listening_sockets
from cloudidsd.host.programs.namer import Names
from cloudidsd.host.programs.openings import QUEUE, Scope, Tap
from cloudidsd.host.programs.sightings import NOBODY, SEVERAL
from cloudidsd.host.programs.sockets import TCP, Diagnostics
from cloudidsd.incidents.incident import Program

_MOST_SECONDS, _PATIENCE_MS = 0.05, 200
_MOST_OTHERS = 16


def chase(scope: Scope, names: Names, target: str) -> Program:
    began = time.thread_time() + names.waited
    namespace = str(Path("/proc/thread-self/ns/net").readlink())
    listening = {each.inode for each in listening_sockets(TCP)}
    held: dict[Program, set[int]] = defaultdict(set)
    tries, ports, explained = Counter[Program](), set[int](), set[int]()
    with closing(Tap(scope)) as tap:
        tap.aim(replace(scope, link=EVERY_LINK, with_loopback=True), [])
        poll = select.poll()
        poll.register(tap, select.POLLIN)
        was_pure = False
        while time.thread_time() + names.waited - began < _MOST_SECONDS:
            holders = names.young_holders(namespace)
            openings = list(tap.read(QUEUE))
            flows = {each.flow for each in openings if each.flow.protocol == TCP and not each.is_forwarded}
            others = [flow for flow in flows if flow.dst != target or flow.dst_port in ports]
            ports.update(flow.dst_port for flow in flows if flow.dst == target)
            # Other calls do no harm while it is known which sockets made them.
            sockets = [Diagnostics().find(flow) for flow in others[:_MOST_OTHERS]]
            inodes_of_others = [each.inode for each in sockets if each and each.inode]
            explained.update(inodes_of_others)
            is_pure = (
                not tap.has_lost_some() and len(openings) < QUEUE and len(inodes_of_others) == len(others)
            )
            for program, inodes in holders:
                # A socket that the last look just missed had its first packet in the last reading.
                if (
                    was_pure
                    and is_pure
                    and len(flows) > len(others)
                    and set(inodes) - held[program] - explained
                ):
                    tries[program] += 1
                held[program].update(inodes)
            suspects = [program for program in tries if listening.isdisjoint(held[program])]
            if enough := [program for program in suspects if tries[program] >= SEVERAL]:
                return enough[0] if len(enough) == 1 else NOBODY
            was_pure = is_pure
            if not poll.poll(_PATIENCE_MS):
                break
    return NOBODY
