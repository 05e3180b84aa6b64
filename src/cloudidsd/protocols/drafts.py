"""The exchanges that wait for their end, and how they are given out."""

from typing import NamedTuple

import numpy as np

from cloudidsd.connections import reports as r
from cloudidsd.connections.direction import far_port
from cloudidsd.connections.records import id_of
from cloudidsd.decode.packets import TCP, UDP
from cloudidsd.jit import Array, Record, helper, routine
from cloudidsd.protocols import content, text
from cloudidsd.protocols import exchanges as x
from cloudidsd.protocols.dialogues import DRAFT, ROW
from cloudidsd.protocols.names import Names, new_names, remember
from cloudidsd.tables import ABSENT, new_seed
from cloudidsd.units import FOREVER

MAX_DRAFTS, MOST_IN_A_DIALOGUE = 4096, 64
_MAX_FAILURES = 65_535

_STATE = np.dtype([(name, "i8") for name in ("seed", "held", "hand", "next_due", "given", "evicted")])


class Drafts(NamedTuple):
    state: Array
    all: Array
    order: Array
    """Those that are held come first, and the rest are blank."""
    places: Array
    dialogues: Array
    names: Names
    given: Array


def new_drafts(dialogues: Array, room: int) -> Drafts:
    state, order = np.zeros(1, _STATE), np.arange(MAX_DRAFTS + 1)
    state["seed"], state["next_due"] = new_seed(), FOREVER
    # The last is never used, and is copied to wipe the others.
    pool = np.zeros(MAX_DRAFTS + 2, DRAFT)
    return Drafts(state, pool, order, order.copy(), dialogues, new_names(), np.zeros(room, ROW))


@helper
def blank(drafts: Drafts) -> int:
    return int(drafts.order[drafts.state[0].held])


@helper
def oldest(drafts: Drafts, dialogue: Record) -> int:
    return int(dialogue.first) if dialogue.drafts else blank(drafts)


@helper
def _newest(drafts: Drafts, dialogue: Record) -> int:
    number = int(dialogue.first)
    for _ in range(dialogue.drafts - 1):
        number = int(drafts.all[number].next)
    return number


@helper
def left_open(drafts: Drafts, dialogue: Record) -> int:
    number = _newest(drafts, dialogue)
    return number if dialogue.drafts and drafts.all[number].is_open else blank(drafts)


@helper
def tagged(drafts: Drafts, dialogue: Record, tag: int) -> int:
    number = int(dialogue.first)
    for _ in range(dialogue.drafts):
        if drafts.all[number].tag == tag:
            return number
        number = int(drafts.all[number].next)
    return blank(drafts)


@routine
def describe(row: Record, packet: Record, segment: Record, from_client: bool) -> None:
    if from_client:
        row.src_high, row.src_low, row.src_port = packet.src_high, packet.src_low, packet.src_port
        row.dst_high, row.dst_low, row.dst_port = packet.dst_high, packet.dst_low, far_port(packet)
    else:
        row.src_high, row.src_low, row.src_port = packet.dst_high, packet.dst_low, far_port(packet)
        row.dst_high, row.dst_low, row.dst_port = packet.src_high, packet.src_low, packet.src_port
    client = segment.side if from_client else 1 - segment.side
    row.src_bytes, row.dst_bytes = segment.bytes[client], segment.bytes[1 - client]
    row.src_packets, row.dst_packets = segment.packets[client], segment.packets[1 - client]
    row.clock, row.time = segment.clock, packet.time + segment.clock - packet.clock
    row.start, row.last, row.duration = (
        segment.start_time,
        packet.time,
        max(packet.time - segment.start_time, 0),
    )
    row.protocol, row.marks, row.midstream = packet.protocol, segment.marks, segment.midstream
    row.proven, row.failed = segment.marks & r.PROVEN != 0, packet.protocol != TCP and not row.dst_packets
    row.state = (
        r.S1 if packet.protocol == TCP else r.OTH if packet.protocol != UDP else r.S0 if row.failed else r.SF
    )


@routine
def hold(drafts: Drafts, owner: int) -> None:
    """Keep the blank draft, which a reader has begun, for a dialogue."""
    state, number, dialogue = drafts.state[0], blank(drafts), drafts.dialogues[owner]
    draft = drafts.all[number]
    draft.dialogue, draft.row.asked_at = owner, draft.row.time
    state.held += 1
    if draft.row.kind == x.BURST:
        dialogue.burst = number
    else:
        if dialogue.drafts:
            drafts.all[_newest(drafts, dialogue)].next = number
        else:
            dialogue.first = number
        dialogue.drafts += 1
    if dialogue.drafts > MOST_IN_A_DIALOGUE or state.held == MAX_DRAFTS:
        state.hand, state.evicted = (state.hand + 1) % (MAX_DRAFTS - 1), state.evicted + 1
        is_hoarding = dialogue.drafts > MOST_IN_A_DIALOGUE
        give_out(drafts, dialogue.first if is_hoarding else drafts.order[state.hand], draft.row.clock)


@helper
def schedule(drafts: Drafts, draft: Record) -> None:
    """Drafts fall due on ticks, so that they are searched at most once in each."""
    draft.due = -(-draft.due // r.TICK_LENGTH) * r.TICK_LENGTH
    drafts.state[0].next_due = min(drafts.state[0].next_due, draft.due)


@routine
def give_out_due(drafts: Drafts, most: int) -> None:
    """Those that do not fit stay due."""
    state = drafts.state[0]
    now, state.next_due = state.next_due, FOREVER
    for place in range(state.held - 1, -1, -1):
        number = drafts.order[place]
        if drafts.all[number].due > now:
            state.next_due = min(state.next_due, drafts.all[number].due)
        elif state.given < most:
            give_out(drafts, number, now)
        else:
            state.next_due = now
            return


@routine
def give_out_all(drafts: Drafts, dialogue: Record, clock: int) -> None:
    while dialogue.drafts or dialogue.burst != ABSENT:
        give_out(drafts, dialogue.first if dialogue.drafts else dialogue.burst, clock)


@routine
def give_out(drafts: Drafts, number: int, clock: int) -> None:
    state, draft = drafts.state[0], drafts.all[number]
    row, dialogue = draft.row, drafts.dialogues[draft.dialogue]
    _unlink(drafts, dialogue, number)
    if draft.is_heard and (row.kind != x.LOGIN or row.outcome != x.UNKNOWN or dialogue.service == x.SSH):
        row.clock, row.time, row.id = clock, row.time + clock - row.clock, id_of(row)
        _complete(draft, dialogue)
        if row.address_count:
            remember(drafts.names, state.seed, row)
        drafts.given[state.given] = row
        state.given += 1
        if draft.is_getwork and not dialogue.is_mining:
            drafts.given[state.given] = row
            drafts.given[state.given].kind, dialogue.is_mining = x.MINING, True
            state.given += 1
    drafts.all[number] = drafts.all[MAX_DRAFTS + 1]
    state.held -= 1
    place, last = drafts.places[number], drafts.order[state.held]
    drafts.order[place], drafts.places[last] = last, place
    drafts.order[state.held], drafts.places[number] = number, state.held


@helper
def _unlink(drafts: Drafts, dialogue: Record, number: int) -> None:
    if dialogue.burst == number:
        dialogue.burst = ABSENT
        return
    dialogue.drafts -= 1
    if dialogue.first == number:
        dialogue.first = drafts.all[number].next
        return
    before = drafts.all[dialogue.first]
    while before.next != number:
        before = drafts.all[before.next]
    before.next = drafts.all[number].next


@helper
def _complete(draft: Record, dialogue: Record) -> None:
    row = draft.row
    row.service = dialogue.service
    if row.kind not in (x.LOOKUP, x.REQUEST) or draft.is_getwork:
        row.was_looked_up = dialogue.was_looked_up
    if row.kind not in (x.LOOKUP, x.REQUEST):
        text.copy(dialogue.name[:], 0, text.length(dialogue.name[:]), row.name[:])
    if row.is_proxied or dialogue.is_proxied:
        row.proxy_high, row.proxy_low = row.src_high, row.src_low
        row.src_high = draft.client_high if row.is_proxied else dialogue.client_high
        row.src_low = draft.client_low if row.is_proxied else dialogue.client_low
        row.is_proxied = True
    if row.outcome != x.SUCCEEDED and row.account[0]:
        for at in range(len(row.account)):
            row.account[at] = 0
    if row.kind != x.LOGIN:
        row.outcome = x.UNKNOWN
    elif row.outcome != x.UNKNOWN:
        row.failures, dialogue.login = dialogue.failures, row.outcome
        is_counted = row.outcome == x.FAILED and not row.by_key
        dialogue.failures = min(dialogue.failures + is_counted, _MAX_FAILURES)
        content.add(dialogue, content.FAILED_LOGINS, is_counted)
        if row.outcome == x.SUCCEEDED:
            content.note_account(dialogue, row.account[:])
