"""Real-time detection of floods, scans and password guessing.

A *frame* is bytes from a link. A *packet* is a frame's decoded headers. A *connection* is the packets of
one conversation. A *snapshot* is a connection's features at one moment. A *bundle* is a trained model,
whose opinion of a snapshot is a *verdict*. An *incident* is the verdicts that belong to one attack.
"""

from typing import TYPE_CHECKING, Any

from cloudidsd.errors import InputError

if TYPE_CHECKING:
    from cloudidsd.api import evaluate, extract, replay, train
    from cloudidsd.incidents.incident import Incident
    from cloudidsd.model.bundle import Bundle, load_bundle

__all__ = ["Bundle", "Incident", "InputError", "evaluate", "extract", "load_bundle", "replay", "train"]


def __getattr__(name: str) -> Any:
    """Numba is imported on first use, so that `cloudidsd --help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'cloudidsd' has no attribute {name!r}")
    from cloudidsd import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
