"""Configuration, threads, signals and systemd."""
