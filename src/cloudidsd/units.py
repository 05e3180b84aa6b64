"""Times are whole nanoseconds everywhere."""

MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NEVER = -(1 << 62)
FOREVER = 1 << 62
