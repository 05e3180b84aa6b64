"""Builds the shipped bundles, and measures how their recipe does on captures that it has not seen."""
