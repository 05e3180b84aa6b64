"""An outgoing connection that the far end drives."""

from typing import TYPE_CHECKING

from cloudidsd.incidents.incident import Priority
from cloudidsd.incidents.kind import compromise_kind
from cloudidsd.incidents.minimum import Minimum

if TYPE_CHECKING:
    from cloudidsd.features.catalog import Feature

LEAST_COMMANDS = Minimum("shell_commands", 3)
KINDS = {"reverse_shell": compromise_kind("Reverse shell", "T1059", 1_900_502, priority=Priority.MEDIUM)}


def detectors() -> list[object]:
    from cloudidsd.detect.reverse_shell.detector import ShellDetector

    return [ShellDetector()]


def features() -> "tuple[Feature, ...]":
    from cloudidsd.detect.reverse_shell.detector import ShellDetector

    return ShellDetector.features
