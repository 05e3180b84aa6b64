"""The bounded connection table, TCP states and expiry."""
