"""Verdicts to incidents: who, what kind, how severe."""
