"""Where a state directory keeps the bundle that was learned there."""

from pathlib import Path


def promoted_path(state: Path) -> Path:
    """Replaced in one step by a promotion or a rollback, and absent while the default bundle applies."""
    return state / "models" / "current.bundle"
