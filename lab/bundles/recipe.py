"""How the shipped bundles are trained.

In the default one, each category's trees see only the features that bear on it, and may only grow more
suspicious as its evidence grows. That is what carries it from our test network to other people's.
"""

from collections.abc import Sequence

from sklearn.tree import DecisionTreeClassifier

from cloudidsd.features.catalog import FEATURE_NAMES
from cloudidsd.model.bundle import Bundle
from cloudidsd.training.captures import stack
from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.train import train
from lab.bundles.corpus import Example

MORE, LESS, EITHER = 1, -1, 0
CUT_OFF = 0.8
"""The best one if a false alarm costs as much as four misses. A fitted one moves from rebuild to rebuild."""


def _expand(directions: dict[str, int]) -> dict[str, int]:
    """A name that ends in `_` stands for that feature in every window."""
    return {
        feature: direction
        for name, direction in directions.items()
        for feature in FEATURE_NAMES
        if feature == name or (name.endswith("_") and feature[:-2] == name)
    }


EVIDENCE = {
    "probe": _expand({
        "failed": MORE, "refused": EITHER, "stray": LESS, "multicast": LESS, "fragments": LESS,
        "protocol_type": EITHER, "midstream": EITHER, "bare": EITHER, "odd_flags": MORE, "link_one_way": LESS,
        "tries": LESS, "try_bytes": LESS, "source_same_port_share_2s": EITHER, "server_port": EITHER,
        "source_misses_": MORE, "source_failed_share_": MORE, "source_miss_share_": MORE,
        "source_misses_per_host_": MORE, "source_misses_per_port_": MORE,
        "source_misses_per_subnet_": MORE, "source_retries_2s": EITHER, "source_retries_2m": EITHER,
        "in_crowd": LESS, "vertical_misses_": MORE, "horizontal_misses_": MORE, "vertical_work_ratio_": LESS,
        "horizontal_work_ratio_": LESS, "vertical_retries_": EITHER, "horizontal_retries_": LESS,
        "vertical_answer_share_": LESS, "horizontal_answer_share_": LESS, "vertical_expired_share_": LESS,
        "vertical_same_port_share_": EITHER, "vertical_client_share_": EITHER, "horizontal_near_share_": MORE,
        "expired": LESS, "client_port": EITHER, "from_server": LESS, "login_port": MORE, "web_port": EITHER,
    }),
    "r2l": _expand({
        "failed": LESS, "closed": MORE, "login_port": MORE, "login_sort": EITHER, "web_port": LESS,
        "src_bytes": EITHER, "dst_bytes": LESS, "age": EITHER, "server_closed": EITHER, "turns": EITHER,
        "server_first": EITHER, "server_last": EITHER, "last_reply": EITHER, "reply_wait": MORE,
        "repeats": EITHER, "source_logins_": MORE, "turned_away": LESS, "channel_open": LESS,
        "channel_short_2m": MORE, "channel_short_4h": MORE, "channel_short_share_": MORE,
        "channel_alike_share_": MORE, "channel_cut_off_share_": EITHER, "channel_streak": MORE,
        "subnet_newcomers_4h": MORE, "subnet_variety_4h": LESS, "service_connections_4h": MORE,
        "service_variety_4h": LESS,
    }),
    "dos": _expand({
        "failed": EITHER, "refused": EITHER, "half_open": MORE, "stray": EITHER, "midstream": EITHER,
        "bare": MORE, "fragments": EITHER, "protocol_type": EITHER, "link_one_way": LESS, "tries": MORE,
        "try_bytes": EITHER, "server_port": EITHER, "web_port": EITHER, "src_bytes": EITHER, "age": EITHER,
        "empty": MORE, "abandoned": MORE, "turned_away": MORE, "target_empty_2s": MORE,
        "target_abandoned_2s": MORE, "target_empty_share_": MORE, "target_abandoned_share_": MORE,
        "channel_wasted_share_2m": MORE, "channel_parked": MORE, "target_parked": MORE, "target_surge": MORE,
        "login_port": EITHER, "channel_turned_away_2m": MORE, "held_silent": MORE,
        "held_waiting": MORE, "held_stalling": MORE, "channel_open": MORE, "channel_silent": MORE,
        "channel_waiting": MORE, "channel_stalling": MORE, "target_silent": MORE, "target_waiting": MORE,
        "target_stalling": MORE, "target_unserved_share": MORE, "target_failed_2s": MORE,
        "target_failed_2m": MORE, "target_half_open_": MORE, "target_stray_": MORE, "target_bare_": MORE,
        "target_unanswered_": MORE, "target_refused_": MORE, "target_packets_2s": MORE,
        "target_failed_packets_": MORE, "target_bytes_2s": MORE, "target_failed_share_": MORE,
        "target_sources_2s": MORE, "target_sources_2m": MORE, "target_source_share_": MORE,
        "target_packet_size_2s": EITHER, "target_tries_2m": EITHER, "source_failed_share_4h": MORE,
        "source_retries_2s": EITHER, "source_retries_2m": EITHER, "fresh_miss": EITHER,
        "source_misses_per_host_2m": EITHER, "source_same_port_share_2s": EITHER, "closed": EITHER,
        "target_growth": MORE, "target_failed_pace": MORE, "target_forsaken": MORE,
        "target_relapsed_share_2s": MORE, "target_same_port_share_": EITHER, "network_packets_2s": MORE,
        "network_spread_2s": EITHER, "source_network_share": EITHER, "from_server": EITHER,
        "client_port": EITHER, "vertical_retries_2s": EITHER, "expired": LESS,
        "vertical_expired_share_2m": LESS,
    }),
}  # fmt: skip
CANDIDATES = tuple(name for name in FEATURE_NAMES if any(name in features for features in EVIDENCE.values()))


def forest() -> BoostedForest:
    return BoostedForest(
        trees=120,
        depth=7,
        learning_rate=0.25,
        monotonic=EVIDENCE,
        only={category: list(features) for category, features in EVIDENCE.items()},
        feature_share=0.15,
        l2=1.0,
        bins=127,
    )


RECIPES = {
    "default": ("none", forest()),
    "alo-nb": ("alo", "nb"),
    "lvq-dt": ("lvq", DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=200)),
    "kmeans-elm": ("none", "kmeans-elm"),
}


def make(name: str, examples: Sequence[Example], selector: str | None = None) -> Bundle:
    """Everything is learned from `examples` alone: the selection and the classifier."""
    examples = [each for each in examples if "-NC" not in each.capture.cells.get("licence", "")]
    usual_selector, classifier = RECIPES[name]
    if selector == "alo" and name == "default":
        selector = AntLionSelector(evaluations=100, max_share=0.9)
    bundle = train(_rows(examples), selector or usual_selector, classifier, name=name, jobs=1)
    return with_cut_off(bundle, CUT_OFF)


def with_cut_off(bundle: Bundle, cut_off: float) -> Bundle:
    return bundle.replace(thresholds=[bundle.thresholds[0], *(cut_off for _ in bundle.classes[1:])])


def _rows(examples: Sequence[Example]) -> Dataset:
    publishers = sorted({each.capture.cells["repo"] for each in examples if "repo" in each.capture.cells})
    clips = sum(each.is_simulated for each in examples)
    recordings = sum(each.is_from_lab for each in examples) - clips
    public = len(examples) - recordings - clips
    rows = stack(
        [each.rows for each in examples],
        sources=(f"{recordings} lab recordings", f"{clips} simulated clips", f"{public} public captures"),
        credits=tuple(f"captures published at github.com/{repository}" for repository in publishers),
    )
    return rows.select(CANDIDATES)
