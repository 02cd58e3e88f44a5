import math

from keyspan.auth.secrets.keychain import WINDOWS_PART_SIZE
from keyspan.errors import Locked

_MAX_BYTES = 2560


class WindowsKeychain:
    """A store with Windows' size limit, which can fail."""

    kind = "keychain"
    part_size = WINDOWS_PART_SIZE

    def __init__(self):
        self.entries = {}
        self.changes_left = math.inf
        """Writes and deletions after this many fail."""
        self.is_locked = False

    def check(self):
        if self.is_locked:
            raise Locked("The keychain is locked.")

    def get(self, name):
        self.check()
        return self.entries.get(name)

    def set(self, name, value):
        assert len(value.encode("utf-16-le")) <= _MAX_BYTES
        self._change()
        self.entries[name] = value

    def delete(self, name):
        self._change()
        self.entries.pop(name, None)

    def _change(self):
        self.check()
        if self.changes_left <= 0:
            raise Locked("The keychain failed.")
        self.changes_left -= 1
