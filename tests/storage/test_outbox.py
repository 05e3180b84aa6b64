from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from cloudidsd.incidents.incident import Priority
from cloudidsd.storage.outbox import Outbox
from cloudidsd.storage.schema import CENTRAL_LOG
from cloudidsd.storage.sqlite import Sqlite


def test_a_full_queue_gives_up_low_priority_and_serves_high_first():
    outbox = Outbox("chat", capacity=3)
    order = [Priority.HIGH, Priority.LOW, Priority.LOW, Priority.MEDIUM, Priority.HIGH]
    outbox.release([outbox.draft(priority, b"%d" % n) for n, priority in enumerate(order)], saved=False)
    assert [message.body for message in outbox.peek(9)] == [b"0", b"3", b"4"]
    assert [message.body for message in outbox.peek(2)] == [b"0", b"4"]
    assert outbox.dropped == 2


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.sampled_from(["store", "store fails", "deliver", "deliver during a save"]), max_size=25))
def test_the_next_run_finds_exactly_what_was_not_delivered(tmp_path_factory, steps):
    with closing(Sqlite(tmp_path_factory.mktemp("outbox") / "db", CENTRAL_LOG, write=True)) as database:
        database.execute("PRAGMA synchronous = OFF")
        outbox = Outbox("chat", capacity=5)
        outbox.load(database)
        for step in steps:
            drafts = [outbox.draft(Priority.HIGH, step.encode())] if "store" in step else []
            receipt = outbox.save(database, drafts) if step in ("store", "deliver during a save") else None
            if "deliver" in step:
                outbox.acknowledge(outbox.peek(2))
            if receipt:
                outbox.saved(receipt)
            outbox.release(drafts, saved=bool(receipt))
        outbox.saved(outbox.save(database, []))
        successor = Outbox("chat")
        successor.load(database)
        assert outbox.in_step
        assert successor.peek(99) == outbox.peek(99)
