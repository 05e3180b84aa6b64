"""A series whose gaps and sizes are those of a timer, judged together with whom it calls."""

from cloudidsd.behaviour.context import CONTEXT, about_peer
from cloudidsd.behaviour.habits import Host, Sort
from cloudidsd.behaviour.judging import SeriesDetector
from cloudidsd.behaviour.measures import gaps, median, median_and_variation, quantile, variation
from cloudidsd.behaviour.note import Note
from cloudidsd.behaviour.series import BY_PEER, IS_CROWDED, YOUNG
from cloudidsd.behaviour.signs import Sign
from cloudidsd.detect.beacon import LEAST_CHECK_INS
from cloudidsd.features.catalog import Feature
from cloudidsd.incidents import wording
from cloudidsd.incidents.incident import Priority
from cloudidsd.protocols.exchanges import STRATUM
from cloudidsd.units import DAY, HOUR, SECOND

_NEARLY_ALL, _STEADY = 0.9, 0.65


class BeaconDetector(SeriesDetector):
    main_kind = "beacon"
    rank = 2
    features = (
        Feature("check_in_period", "check-ins come every {} s", decimals=1),
        Feature("check_in_jitter", "half of the gaps differ from the usual one by more than {%}", decimals=2),
        Feature("check_in_spread", "nearly all gaps are within {%} of the usual one", decimals=2),
        Feature("check_in_shortest", "the shortest gap is {%} of the usual one", decimals=2),
        Feature("check_in_longest", "the longest gap is {} times the usual one", decimals=1),
        Feature("check_in_sent", "a check-in sends {} bytes"),
        Feature("check_in_received", "a check-in gets {} bytes"),
        Feature("check_in_sent_variation", "what it sends varies by {%}", decimals=2),
        Feature("check_in_received_variation", "what it gets varies by {%}", decimals=2),
        Feature("check_in_crowded_share", "{%} of the check-ins are several connections at once", decimals=2),
        Feature("check_in_peer_share", "the peer begins {%} of the check-ins", decimals=2),
        Feature("check_in_session", "the check-ins are inside one connection"),
        Feature("check_in_unheard", "the sensor sees only the peer's side of them"),
        *CONTEXT,
    )

    def leaves_alone(self, note: Note, host: Host) -> bool:
        """A peer that has long been harmless is left alone, or chance would one day give it a rhythm."""
        met = host.find(Sort.CHECK_INS, note.peer)
        if met and met.learned_at < host.age - DAY:
            return True
        return bool(met and note.count > YOUNG and not (note.is_bare or host.is_new(note.peer)))

    def has_enough(self, note: Note) -> bool:
        return note.count >= LEAST_CHECK_INS.of(self.site.minimums) and note.service != STRATUM

    def measure(self, note: Note) -> list[float]:
        times, _, sent, received, marks = note.series
        between = gaps(times)
        period, jitter, spread = median_and_variation(between, 0.5, _NEARLY_ALL)
        (says, says_varies), (gets, gets_varies) = (
            median_and_variation(each, 0.5) for each in (sent, received)
        )
        return [
            *(period / SECOND, jitter, spread, min(between) / period, max(between) / period),
            *(says, gets, says_varies, gets_varies),
            *(len([each for each in marks if each & mark]) / len(marks) for mark in (IS_CROWDED, BY_PEER)),
            *(note.is_in_session, note.is_unheard),
        ]

    def sign_of(self, note: Note, host: Host) -> Sign:
        times, _, sent, received, _ = note.series
        between = gaps(times)
        shortest, longest = (wording.span(quantile(between, each)) for each in (1 - _NEARLY_ALL, _NEARLY_ALL))
        pace = shortest if shortest == longest else f"{shortest} to {longest}"
        is_lasting, is_steady = note.time - note.began >= HOUR, variation(between, _NEARLY_ALL) <= _STEADY
        is_grave = note.is_bare and is_steady and (is_lasting or not host.is_young)
        return Sign(
            habit=f"{note.host} checks in with {note.peer}",
            explanation=(
                f"{note.host} has checked in with {note.peer_text} on {note.port_text} "
                f"{wording.counted(note.count, 'time')}{' inside one connection' * note.is_in_session}, "
                f"lately every {pace}, sending about {wording.size(median(sent))} "
                f"and getting {wording.size(median(received))}. {about_peer(note, host)}"
            ).rstrip(),
            priority=Priority.MEDIUM if is_grave else Priority.LOW,
            connections=1 if note.is_in_session else note.count,
        )
