"""The behaviour base, the central log and evidence captures."""
