"""A real gnome-keyring, on a session bus of its own."""

import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from tests.support.programs import needs, running
from tests.support.waiting import wait_until

# With no service folders, the bus starts nothing by itself: no second keyring, and no dialog.
_BUS = """<busconfig><type>session</type><listen>{address}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


class Keychain(ExitStack):
    def __enter__(self):
        if sys.platform != "linux":
            pytest.skip("Elsewhere than Linux, Keyspan would use the real keychain")
        needs("dbus-daemon", "gnome-keyring-daemon")
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.address = f"unix:path={self._folder}/bus"
        config = self._folder / "bus.conf"
        config.write_text(_BUS.format(address=self.address))
        command = ["dbus-daemon", f"--config-file={config}", "--nofork", "--print-address"]
        bus = self.enter_context(running(command, stdout=PIPE, stderr=DEVNULL, env={"PATH": os.environ["PATH"]}))
        assert bus.stdout.readline(), "dbus-daemon did not start"
        self._daemon = self.enter_context(ExitStack())
        self.unlock()
        return self

    def lock(self):
        with self._collection() as collection:
            collection.lock()

    def unlock(self):
        """As at login: the daemon starts anew, and is given the password."""
        self._daemon.close()
        wait_until(lambda: not self._is_up(), "gnome-keyring to stop")
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "DBUS_SESSION_BUS_ADDRESS": self.address}
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        daemon = self._daemon.enter_context(
            running(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=environment)
        )
        daemon.stdin.write("password")
        daemon.stdin.close()
        wait_until(self._is_up, "gnome-keyring to start")

    def contents(self):
        """Every stored value."""
        from secretstorage import ItemNotFoundException

        with self._collection() as collection:
            while True:
                with suppress(ItemNotFoundException):  # The hub deleted an old entry while they were being read.
                    return [item.get_secret().decode() for item in collection.get_all_items()]

    def holding(self, secrets):
        """Those of `secrets` that are stored."""
        stored = "".join(self.contents())
        return [secret for secret in secrets if secret in stored]

    def _is_up(self):
        from jeepney import DBusErrorResponse  # These packages are installed only on Linux.
        from secretstorage import SecretStorageException

        try:
            with self._collection():
                return True
        except (SecretStorageException, DBusErrorResponse):
            return False

    @contextmanager
    def _collection(self):
        from jeepney.io.blocking import open_dbus_connection
        from secretstorage import Collection

        with open_dbus_connection(self.address) as connection:
            yield Collection(connection)
