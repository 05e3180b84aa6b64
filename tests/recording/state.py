"""Looking into a state directory, and settings for a recorder."""

import json

from cloudidsd.sinks.settings import AlertSettings, JournalSettings
from cloudidsd.storage.incidents import open_central_log
from cloudidsd.storage.layout import StateDirectory
from cloudidsd.storage.search import Search


def sinks(**named):
    return AlertSettings(sensor="web1", sinks={"journal": JournalSettings(enabled=False), **named})


def stored(directory):
    with open_central_log(StateDirectory(directory)) as log:
        return {entry.incident.id: entry.incident for entry in log.search(Search())}


def announced(directory, pattern="eve.json*"):
    """The id and state on each whole line of eve.json and its rotated files, oldest first."""
    files = sorted(directory.glob(pattern), reverse=True)
    lines = [line for file in files for line in file.read_bytes().split(b"\n")[:-1]]
    records = [json.loads(line)["alert"]["metadata"] for line in lines]
    return [(record["incident_id"][0], record["state"][0]) for record in records]


def lives(incidents):
    return [(each.id, state) for each in incidents for state in ("open", "closed")]
