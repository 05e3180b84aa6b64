"""The features that drove a verdict, in the catalog's words."""

from cloudidsd.alerts.text import number_text
from cloudidsd.detect.incident import Incident
from cloudidsd.features.catalog import FEATURES

_FEATURES = {feature.name: feature for feature in FEATURES}


def drivers(incident: Incident) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each."""
    rows = []
    for name, value in incident.drivers.items():
        feature = _FEATURES.get(name)
        categorical = feature and value in range(len(feature.values))
        shown = feature.values[int(value)] if feature and categorical else number_text(value)
        rows.append((name, shown, feature.meaning if feature else ""))
    return rows
