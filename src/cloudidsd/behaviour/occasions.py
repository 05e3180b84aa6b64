"""Why a note was taken. Each says what the note's `amount` is."""

CALL = 0  # a host's first connection of the hour to a peer's service
RESOLVER = 1  # the same, for DNS or DNS over TLS
PORT = 2  # the peers that a host called on one port within the hour
MAIL = 3  # the outside mail servers that it tried within the hour
UPLOAD = 4  # the bytes that it sent to an outside peer within the day, beyond those that it got
FETCH = 5  # the same, in connections that the peer began
SERVICE = 6  # the connections that one of its ports served within the hour
MINING = 7  # it logged in to a mining pool
REBINDING = 8  # it was told that a name stands for the cloud's metadata service
RHYTHM = 9  # a series has grown. The amount is as for PORT.
COMMANDS = 10  # the same, when a peer has spoken unasked in a session
COUNT = 11

INBOUND = (FETCH, SERVICE)
