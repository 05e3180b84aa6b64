from cloudidsd.detect.mining.detector import MiningDetector
from lab.behaviours.recipe import EITHER, LESS, MORE
from lab.hosts.examples import recipe

RECIPE = recipe(MiningDetector(), {
    "job_size": EITHER, "job_size_variation": LESS, "job_gap": EITHER, "share_size": EITHER,
    "share_size_variation": LESS, "share_gap_variation": MORE, "share_receipt_size": EITHER,
    "share_receipt_variation": LESS, "jobs_and_shares": MORE,
})  # fmt: skip
