"""A whole detection, of a category that the product does not have. A test puts it among the others."""

import msgspec

from cloudidsd.incidents.detector import RecordDetector
from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import Kind
from cloudidsd.incidents.repeats import Repeats

KINDS = {"irc_chat": Kind("Chat over IRC", "T1071", 1_999_999, category="policy", priority=Priority.HIGH)}


class ChatDetails(msgspec.Struct):
    last_reply_bytes: int


class Chat(Repeats):
    def summary(self):
        return msgspec.structs.replace(super().summary(), details=ChatDetails(self.latest.about("dst_bytes")))


class ChatDetector(RecordDetector):
    main_kind = "irc_chat"

    def select(self, records):
        return records["is_final"] & (records["dst_port"] == 6667) & ~records["failed"]

    def new_activity(self):
        return Chat(self.main_kind, 3, "session", "{attacker} held {count} with {target} in {span}.")


def detectors():
    return [ChatDetector()]
