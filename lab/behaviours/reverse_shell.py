from cloudidsd.detect.reverse_shell.detector import ShellDetector
from lab.behaviours.recipe import EITHER, LESS, MORE
from lab.hosts.examples import recipe

RECIPE = recipe(ShellDetector(), {
    "commands_answered": EITHER, "commands_answered_share": MORE, "commands_share": MORE,
    "command_size": LESS, "command_variety": MORE, "command_text_share": MORE, "command_gap": EITHER,
    "command_gap_variation": EITHER, "answer_variety": MORE, "answer_range": MORE, "answer_ratio": MORE,
    "command_largest": LESS,
})  # fmt: skip
