"""The rhythm of a TCP session: one exchange for each run of talk that follows a pause."""

from cloudidsd.jit import Array, Record, checked_routine, helper
from cloudidsd.protocols import drafts, text
from cloudidsd.protocols.exchanges import BURST, BURST_PAUSE
from cloudidsd.tables import ABSENT
from cloudidsd.units import MILLISECOND

_LOOKED_AT, _MOST_TURNS = 32, 255


@helper
def begins_one(segment: Record) -> bool:
    return bool(segment.pause >= BURST_PAUSE // MILLISECOND and segment.is_session)


@checked_routine
def begin(pool: drafts.Drafts, owner: int, data: Array, packet: Record, segment: Record) -> None:
    dialogue = pool.dialogues[owner]
    if dialogue.burst != ABSENT:
        drafts.give_out(pool, dialogue.burst, segment.clock)
    draft, at = pool.all[drafts.blank(pool)], packet.header_at + packet.header_length
    row, is_server = draft.row, segment.side != dialogue.client
    drafts.describe(row, packet, segment, not is_server)
    row.kind, row.pause, row.turns, draft.is_heard = BURST, segment.pause * MILLISECOND, 1, True
    row.server_first = row.server_last = is_server
    row.is_text = text.is_text(data, at, at + min(packet.captured, _LOOKED_AT))
    drafts.hold(pool, owner)


@helper
def add(pool: drafts.Drafts, dialogue: Record, packet: Record, segment: Record) -> None:
    draft, is_server = pool.all[dialogue.burst], segment.side != dialogue.client
    row, draft.due = draft.row, segment.clock + BURST_PAUSE
    drafts.describe(row, packet, segment, not is_server)
    drafts.schedule(pool, draft)
    if is_server:
        row.reply_bytes += segment.fresh
    else:
        row.request_bytes += segment.fresh
    if is_server != row.server_last:
        row.server_last, row.turns = is_server, min(row.turns + 1, _MOST_TURNS)
