"""The way from a sensor to a fleet's collectors."""
