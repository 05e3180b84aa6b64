"""Frames to packets: link layers, IPv4 and IPv6, fragments and tunnels."""
