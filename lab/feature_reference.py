"""Writes the tables in docs/features.md from the declarations: python -m lab.feature_reference"""

from collections.abc import Iterable
from pathlib import Path

from cloudidsd.features.catalog import CONNECTION_FEATURES, CONTENT_FEATURES, KDD_FEATURES, WINDOWED, Feature

PAGE = Path(__file__).parent.parent / "docs/features.md"
_START = "<!-- The rest is written by `python -m lab.feature_reference`. -->\n"


def _table(title: str, features: Iterable[Feature]) -> str:
    rows = "".join(f"| `{feature.name}` | {feature.definition} |\n" for feature in features)
    return f"\n## {title}\n\n| Feature | Meaning |\n|---|---|\n{rows}"


def current_page() -> str:
    windowed = (
        Feature(
            f"{one.owner}_{one.name}_{{{','.join(one.horizons)}}}",
            one.features()[0].meaning.partition(", ")[2],
        )
        for one in WINDOWED
    )
    tables = (
        _table("KDD's header features", KDD_FEATURES),
        _table("KDD's content features", CONTENT_FEATURES),
        _table("The connection", CONNECTION_FEATURES),
        _table("Source, channel and target", windowed),
    )
    return PAGE.read_text(encoding="utf-8").partition(_START)[0] + _START + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
