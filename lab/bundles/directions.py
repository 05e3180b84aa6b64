"""Which way a feature points, where that is plain. The trees may only grow more suspicious that way.

That is what carries a bundle from our test network to other people's. It says nothing of which are used.
"""

from fnmatch import fnmatch

from cloudidsd.features.catalog import FEATURE_NAMES


def _directions(more: str, less: str) -> dict[str, int]:
    return {
        feature: direction
        for patterns, direction in ((more, 1), (less, -1))
        for pattern in patterns.split()
        for feature in FEATURE_NAMES
        if fnmatch(feature, pattern)
    }


DIRECTIONS = {
    "probe": _directions(
        more="failed odd_flags login_port source_misses_* source_failed_share_* source_miss_share_* "
        "source_hosts_* source_ports_* source_endpoints_* vertical_misses_* horizontal_misses_* "
        "vertical_tries_* horizontal_tries_* horizontal_near_share_* source_connections_*",
        less="stray multicast fragments link_one_way one_way tries try_bytes in_crowd expired from_server "
        "*al_work_* *al_answer_share_* horizontal_retries_* vertical_expired_share_*",
    ),
    "r2l": _directions(
        more="closed login_port reply_wait source_logins_* channel_short_* channel_alike_share_* "
        "channel_streak subnet_newcomers_* subnet_connections_* service_connections_* service_newcomers_*",
        less="failed web_port dst_bytes turned_away channel_open *_variety_*",
    ),
    "dos": _directions(
        more="half_open bare tries empty abandoned turned_away held_* channel_wasted_share_* "
        "channel_turned_away_* channel_open *_silent *_waiting *_stalling *_parked target_empty_* "
        "target_abandoned_* target_relapsed_* target_unserved_share target_surge target_growth "
        "target_forsaken target_failed_* target_half_open_* target_stray_* target_bare_* "
        "target_unanswered_* target_refused_* target_packets_* target_packet_pace target_bytes_* "
        "target_sources_* target_source_share_* source_failed_share_4h network_packets_* failure_* "
        "network_connections_* network_newcomers_*",
        less="start_load link_one_way expired vertical_expired_share_*",
    ),
}
