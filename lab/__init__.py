"""Records labelled traffic from real programs, between test hosts that have no way out. See docs/lab.md."""
