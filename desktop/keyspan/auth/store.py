"""A place for secrets. Its methods block, and raise Locked for every failure."""

from typing import Protocol


class Store(Protocol):
    kind: str
    """Starts the name of each entry, so that a name says where to look."""
    part_size: int

    def check(self) -> None:
        """Raise if it is missing or locked. This never shows a dialog."""

    def get(self, name: str) -> str | None: ...

    def set(self, name: str, value: str) -> None: ...

    def delete(self, name: str) -> None:
        """An entry that is not there is no failure."""
