"""Checks of the protocol readers that take too long for the tests."""
