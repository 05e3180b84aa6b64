"""Attacks, each at a rate that its seed draws from a wide range. Importing a family registers it."""

from lab.busy.attacks import floods, guessing, scans, sessions
from lab.busy.attacks.raid import ATTACKS

__all__ = ["ATTACKS", "floods", "guessing", "scans", "sessions"]
