"""The files of systemd/, which a wheel carries inside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_IN_WHEEL, _IN_CHECKOUT = _PACKAGE / "systemd", _PACKAGE.parent.parent / "systemd"


def shipped_text(name: str) -> str:
    return ((_IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT) / name).read_text(encoding="utf-8")
