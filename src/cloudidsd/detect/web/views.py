"""Whose row a request counts in. Packets and each log are views of their own, and are counted apart."""

from cloudidsd.incidents.counting import tables as t
from cloudidsd.jit import Array, Record, helper, widened
from cloudidsd.protocols import exchanges as x
from cloudidsd.tables import mix
from cloudidsd.units import MINUTE

HALF_LIFE, PAUSE = 10 * MINUTE, 30 * MINUTE
_ORIGINS = 3


@helper
def view_of(request: Record) -> int:
    return widened(request.id) + _ORIGINS if request.origin == x.HOST_LOG else widened(request.origin)


@helper
def site_of(request: Record) -> int:
    return mix(t.SALT + view_of(request) * 65_536 + request.dst_port, request.dst_high, request.dst_low)


@helper
def client_of(request: Record, seed: int) -> int:
    return t.client_of(request, site_of(request), seed)


@helper
def begin_run(rows: Array, slot: int, request: Record) -> None:
    t.begin_run(rows, slot, request, site_of(request))
    rows[slot].view = view_of(request)


@helper
def slot_of_client(table: t.Table, request: Record) -> int:
    slot = t.slot_of_run(table, site_of(request), request, PAUSE, HALF_LIFE)
    table.rows[slot].view = view_of(request)
    return slot
