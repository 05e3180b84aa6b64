from cloudidsd.detect.beacon.detector import BeaconDetector
from lab.behaviours.recipe import EITHER, LESS
from lab.hosts.examples import recipe

RECIPE = recipe(BeaconDetector(), {
    "check_in_period": EITHER, "check_in_jitter": EITHER, "check_in_spread": EITHER,
    "check_in_shortest": EITHER, "check_in_longest": LESS, "check_in_sent": EITHER, "check_in_received": LESS,
    "check_in_sent_variation": LESS, "check_in_received_variation": LESS, "check_in_crowded_share": EITHER,
    "check_in_peer_share": EITHER, "check_in_session": EITHER,
    "check_in_unheard": EITHER,
})  # fmt: skip
