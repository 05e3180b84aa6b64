"""Real-time detection of floods, scans and password guessing.

A *frame* is bytes from a link. A *packet* is a frame's decoded headers. A *connection* is the packets of
one conversation. A *snapshot* is a connection's features at one moment. A *bundle* is a trained model,
whose opinion of a snapshot is a *verdict*. An *incident* is the verdicts that belong to one attack.
"""
