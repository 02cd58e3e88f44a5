"""Finds the files that ship with Keyspan."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_INSTALLED = _PACKAGE / "resources"

RESOURCES = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parents[1] / "resources"
"""Inside the package when installed, and at the top of the checkout when run from one."""
