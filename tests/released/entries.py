import msgspec

from cloudidsd.storage.search import Search


def assert_holds(log, expected):
    """The log has just these entries, with every field that the release stored."""
    found = [[each.incident, each.sensor, each.mark.name, each.note] for each in log.search(Search())]
    found = msgspec.json.decode(msgspec.json.encode(found))
    stored = expected[0][0].keys()
    assert [[{name: incident[name] for name in stored}, *rest] for incident, *rest in found] == expected
