"""Builds the Debian package. `files/` holds what is written by hand, and the rest is derived."""
