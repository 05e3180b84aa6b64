"""A pool's login is a fact. Under TLS, a pool pushes jobs of one size, and acknowledges shares of one size
that come at random.
"""

from cloudidsd.behaviour import occasions
from cloudidsd.behaviour.context import CONTEXT, about_peer
from cloudidsd.behaviour.habits import Host
from cloudidsd.behaviour.judging import SeriesDetector
from cloudidsd.behaviour.measures import gaps, median, variation
from cloudidsd.behaviour.note import CheckIn, Note
from cloudidsd.behaviour.series import BY_PEER, LEAST_CHECK_INS
from cloudidsd.behaviour.signs import Sign
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority
from cloudidsd.protocols.exchanges import STRATUM, TLS, UNRECOGNISED
from cloudidsd.units import SECOND

_LEAST_JOBS, _LEAST_SHARES, _MOST = 2, 4, 0.75


def _jobs_and_shares(note: Note) -> tuple[list[CheckIn], list[CheckIn]]:
    return (
        [burst for burst in note.check_ins if burst.marks & BY_PEER and not burst.sent],
        [burst for burst in note.check_ins if not burst.marks & BY_PEER and burst.received],
    )


class MiningDetector(SeriesDetector):
    main_kind = "mining"
    occasions = (occasions.MINING, *SeriesDetector.occasions)
    features = (
        Feature("job_size", "the peer pushes messages of {} bytes, and gets no answer"),
        Feature("job_size_variation", "their size varies by {%}", decimals=2),
        Feature("job_gap", "they come every {} s", decimals=1),
        Feature("share_size", "the host hands in messages of {} bytes"),
        Feature("share_size_variation", "the size of those varies by {%}", decimals=2),
        Feature("share_gap_variation", "their gaps vary by {%}, as chance finds do", decimals=2),
        Feature("share_receipt_size", "each is acknowledged with {} bytes"),
        Feature("share_receipt_variation", "the acknowledgements' size varies by {%}", decimals=2),
        Feature("jobs_and_shares", "{%} of the exchanges are of those two sorts", decimals=2),
        *CONTEXT,
    )

    def examine(self, note: Note, host: Host) -> Sign | None:
        if note.service != STRATUM and note.occasion != occasions.MINING:
            return super().examine(note, host)
        agent = repr(note.fields.get("agent", b""))[2:-1]
        return Sign(
            habit=_habit(note),
            explanation=(
                f"{note.host} logged in to a mining pool at {note.peer_text}, on {note.port_text}"
                f"{f', as {agent}' * bool(agent)}."
            ),
            priority=Priority.HIGH,
        )

    def has_enough(self, note: Note) -> bool:
        return note.is_in_session and note.count >= LEAST_CHECK_INS and note.service in (TLS, UNRECOGNISED)

    def measure(self, note: Note) -> list[float] | None:
        jobs, shares = _jobs_and_shares(note)
        if len(jobs) < _LEAST_JOBS or len(shares) < _LEAST_SHARES:
            return None
        pushed, sent = [job.received for job in jobs], [share.sent for share in shares]
        receipts = [share.received for share in shares]
        return [
            *(median(pushed), variation(pushed, _MOST), median(gaps([job.at for job in jobs])) / SECOND),
            *(median(sent), variation(sent, _MOST), variation(gaps([share.at for share in shares]), _MOST)),
            *(median(receipts), variation(receipts, _MOST), (len(jobs) + len(shares)) / len(note.check_ins)),
        ]

    def sign_of(self, note: Note, host: Host) -> Sign:
        jobs, shares = _jobs_and_shares(note)
        return Sign(
            habit=_habit(note),
            explanation=(
                f"{note.host} talks with {note.peer_text} on {note.port_text} as a miner does with its pool: "
                f"lately {len(jobs)} jobs of {wording.size(median([job.received for job in jobs]))} came in, "
                f"and {len(shares)} shares of {wording.size(median([share.sent for share in shares]))} "
                f"went out at random moments. {about_peer(note, host)}"
            ).rstrip(),
            priority=Priority.MEDIUM,
        )


def _habit(note: Note) -> str:
    return f"{note.host} mines for {note.peer}"
