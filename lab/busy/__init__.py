"""Busy systems and attacks on them, simulated as headers in memory. Nothing here touches a network.

A *talk* is many connections that follow one script. An *activity* yields their *packets* in chunks.
A *background* is the activities of one busy *host*. A *clip* merges activities into frames, with *labels*.
"""
