"""Makes sure that only one hub refreshes tokens, even if the lock that keeps a second hub out has been deleted."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from keyspan.errors import Refused


class HubLock:
    """Watches run/hub.lock, which the hub's launcher holds. A second lock, outside run/, covers each refresh."""

    def __init__(self, home: Path) -> None:
        self._path = home / "run" / "hub.lock"
        self._identity = self._current_identity()
        self._refreshing = FileLock(home / "refresh.lock", mode=0o600, thread_local=False)
        if Path(self._refreshing.lock_file).exists():
            with self._refreshing:  # An earlier hub that has lost its lock may be finishing a refresh.
                pass

    @property
    def is_held(self) -> bool:
        """Whether the lock file is still the one that this hub holds, so that no other hub can have started."""
        return self._current_identity() == self._identity

    @property
    def may_write(self) -> bool:
        """Whether no other hub can have read the stored sign-ins yet."""
        return self._refreshing.is_locked or self.is_held

    @contextmanager
    def refreshing(self) -> Iterator[None]:
        """Keep any new hub from reading the stored sign-ins for the length of the block. Raises if one may have."""
        replaced = Refused("The hub's run folder was deleted, so the hub is making way for another.", "Try again.")
        try:
            self._refreshing.acquire(timeout=0)
        except Timeout:
            raise replaced from None
        except OSError:  # The lock file cannot be made, as on a full disk, and the check below has to do.
            pass
        try:
            if not self.is_held:
                raise replaced
            yield
        finally:
            self._refreshing.release()

    def _current_identity(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except OSError:
            return None
