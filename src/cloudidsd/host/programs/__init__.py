"""Which program on this machine is behind a connection or a listening port."""
