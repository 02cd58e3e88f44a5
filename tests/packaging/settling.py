import psutil

from tests.support.waiting import wait_until


def settled(assistant):
    """Wait until its bridge has loaded the rest of itself, which ends with the `json` module. For Linux."""
    bridge = psutil.Process(assistant.process.pid)
    wait_until(lambda: any("/_json." in file.path for file in bridge.memory_maps()), "the bridge to settle")
    return assistant
