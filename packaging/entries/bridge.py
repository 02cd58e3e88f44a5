import _thread
import sys
import time

from keyspan.bridge import main


def _load_the_rest() -> None:
    """What the bridge needs only once a hub stops. After an upgrade those files may be for another Python, or gone."""
    time.sleep(1)  # Off the path of the assistant's start.
    for module in ("keyspan.system.programs", "keyspan.bridge.orphans"):
        __import__(module)


_thread.start_new_thread(_load_the_rest, ())
sys.exit(main())
