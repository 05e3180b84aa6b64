"""Training rows from labelled captures: the very snapshots that a running detector would judge."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cloudidsd.capture import files
from cloudidsd.capture.frames import Frames
from cloudidsd.detect.registry import with_thresholds
from cloudidsd.detect.scan.thresholds import is_no_spray
from cloudidsd.features.catalog import COLUMN
from cloudidsd.features.extractor import all_snapshots
from cloudidsd.features.snapshots import Snapshots, in_networks, join
from cloudidsd.features.traits import PROTOCOLS
from cloudidsd.incidents.rows import columns, is_session
from cloudidsd.jit import Array
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.manifest import Attack, LabelledCapture, read_manifest
from cloudidsd.training.progress import advance

_ROWS_OF_EACH_SORT, _FEWEST_ROWS = 100, 20
_WEIGHT_OF_QUIET_ROWS = 0.2
_SESSION_KINDS = ("tcp_flood", "http_flood", "slow_http")


def read_captures(manifest: Path) -> Dataset:
    captures, parts = read_manifest(manifest), []
    for done, capture in enumerate(captures):
        advance("Reading captures", done, len(captures))
        parts.append(labelled_rows(capture, snapshots_of(files.read_captures([capture.path]))))
    return stack(parts, sources=(manifest.name,))


def snapshots_of(batches: Iterable[Frames]) -> Snapshots:
    return join(list(all_snapshots(batches)))


def stack(parts: Sequence[Dataset], sources: tuple[str, ...] = (), credits: tuple[str, ...] = ()) -> Dataset:
    """Unlike `dataset.concatenate`, this keeps the weights as they are."""
    X, labels, kinds, weights, groups = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("X", "labels", "fine_labels", "weights", "groups")
    )
    return Dataset.from_snapshots(X, labels, kinds, weights, groups, sources, credits)


class Sort(NamedTuple):
    category: str
    kind: str
    members: Array
    """A mask of the snapshots."""
    weight: float = 1.0


def labelled_rows(capture: LabelledCapture, snapshots: Snapshots) -> Dataset:
    return sample_of(sorts_of(capture, snapshots), snapshots.features, capture.group)


def sorts_of(capture: LabelledCapture, snapshots: Snapshots) -> list[Sort]:
    """The rows whose label is certain: each attack's, and the harmless ones that pass each threshold."""
    features = snapshots.features
    reached = {category: each.has_enough_evidence(features) for category, each in with_thresholds().items()}
    is_loud = np.any(list(reached.values()), axis=0)
    harmless = np.full(len(features), capture.rest_is_harmless)
    is_malformed = features[:, COLUMN["land"]] + features[:, COLUMN["wrong_fragment"]] > 0
    involved = is_malformed.copy()
    lesser = np.zeros(len(features), bool)
    sorts = []
    for attack in capture.attacks:
        by_attacker, on_victim, in_protocol = roles(attack, snapshots)
        is_enough = reached.get(attack.category, np.ones(len(features), bool))
        is_attack = by_attacker & on_victim & in_protocol & ~is_malformed
        is_certain = by_attacker & on_victim
        if attack.category == "dos":  # a flood on random ports begins just as a scan does
            is_certain &= ~is_no_spray(features)
        if not attack.has_twin and attack.kind != "malformed":
            sorts.append(Sort(attack.category, attack.kind, is_attack & is_certain & is_enough))
        involved |= by_attacker & on_victim
        # What is too little for this attack is still no attack of another category.
        if not attack.has_twin:
            lesser |= is_certain & is_loud & ~is_enough
        if attack.category == "dos":
            # A client that fails among a flood's packets cannot be told from them, and need not be.
            involved |= on_victim & in_protocol & reached["dos"] & _is_like(features, is_attack)
        if attack.victims and attack.attackers != attack.victims:
            harmless |= (
                in_networks(snapshots.subjects, "src", attack.victims) & ~by_attacker
            )  # the victim's replies
    for sort in sorts:
        lesser &= ~sort.members
    harmless = harmless & ~involved | lesser
    sorts += [Sort(NORMAL, NORMAL, harmless & loud) for loud in reached.values()]
    return [*sorts, Sort(NORMAL, NORMAL, harmless & ~is_loud, _WEIGHT_OF_QUIET_ROWS)]


def sample_of(sorts: Iterable[Sort], features: Array, group: str) -> Dataset:
    """An even sample of each sort. An attack weighs 1, however long it lasted."""
    parts = []
    for category, kind, members, weight in sorts:
        rows = np.flatnonzero(members)
        most = max(int(_ROWS_OF_EACH_SORT * weight), _FEWEST_ROWS)
        if len(rows) > most:  # denser at the start, where an attack should be found
            rows = rows[np.unique((np.linspace(0, 1, most) ** 2 * (len(rows) - 1)).astype(int))]
        labels, kinds, weights, groups = (
            np.full(len(rows), value) for value in (category, kind, weight / max(len(rows), 1), group)
        )
        parts.append(Dataset.from_snapshots(features[rows], labels, kinds, weights, groups))
    return stack(parts)


def roles(attack: Attack, snapshots: Snapshots) -> tuple[Array, Array, Array]:
    """Which rows come from the attacker, go to the victim, and use the attack's protocol."""
    subjects, features = snapshots.subjects, snapshots.features
    by_attacker, on_victim = (
        in_networks(subjects, "src", attack.attackers),
        in_networks(subjects, "dst", attack.victims),
    )
    if not attack.attackers:
        by_attacker &= features[:, COLUMN["failed"]] > 0  # "many" does not include the victim's real clients
        if attack.victims:
            by_attacker &= ~in_networks(subjects, "src", attack.victims)
    in_protocol = np.full(len(subjects), True)
    if attack.protocol:
        in_protocol = features[:, COLUMN["protocol_type"]] == PROTOCOLS.index(attack.protocol)
    if attack.kind in _SESSION_KINDS:  # the SYNs that a full server drops are like anyone else's
        in_protocol &= is_session(features)
    if attack.kind == "amplification":
        in_protocol &= features[:, COLUMN["stray"]] + features[:, COLUMN["fragments"]] > 0
    return by_attacker, on_victim, in_protocol


def _is_like(features: Array, is_attack: Array) -> Array:
    """Rows that failed in the same way as most of the attack's, or did not fail and are as closed or open."""
    failed, way, closed = columns(features, "failed", "failed_as", "closed")
    sorts = way * 2 + closed * (1 - failed)
    alike: Array = sorts == np.bincount(sorts[is_attack].astype(int), minlength=1).argmax()
    return alike
