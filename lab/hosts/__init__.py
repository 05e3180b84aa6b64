"""Hosts simulated as connection records and exchanges, with no packets, so that weeks take seconds."""
