from contextlib import contextmanager
from subprocess import DEVNULL, PIPE

from tests.support.programs import REAL_ENVIRONMENT, needs, running


@contextmanager
def xvfb(size="1280x800"):
    """Yield the name of a new X display."""
    command = [needs("Xvfb"), "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with running(command, stdout=PIPE, stderr=DEVNULL, env=REAL_ENVIRONMENT) as server:
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        yield f":{number}"
