"""Zeek's logs as connection records and exchanges.

    files (which log is it?) -> parsing (Arrow tables) -> ordering (by time) -> rows -> naming

Only `files` may be imported before a log has been found, because Arrow is slow to load.
"""
