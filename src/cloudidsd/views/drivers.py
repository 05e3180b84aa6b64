"""The features that drove a verdict, as sentences."""

from cloudidsd.detect.registry import own_features
from cloudidsd.features.catalog import FEATURES, Feature
from cloudidsd.incidents.incident import Incident


def drivers(incident: Incident) -> list[tuple[str, str]]:
    """The sentence and the name of each. A stored one may be a feature that this version lacks."""
    known = {feature.name: feature for feature in (*own_features(), *FEATURES)}
    return [
        (_sentence(known.get(name) or Feature(name, "its value is {}"), value), name)
        for name, value in incident.drivers.items()
    ]


def _sentence(feature: Feature, value: float) -> str:
    shown = feature.values[int(value)] if value in range(len(feature.values)) else f"{value:,.10g}"
    words = feature.meaning.replace("{%}", f"{value:.0%}").replace("{}", shown)
    return f"{words[0].upper()}{words[1:]}."
