"""How a client proves that it can write to Keyspan's home, which a sandboxed process cannot.

It creates a file that is named by a secret's hash, and sends the secret. Whoever can only read the name learns nothing.
"""

import os
from _blake2 import blake2s  # `hashlib` would add a fifth to a bridge's start-up time.

from keyspan.system.home import run_folder


def make() -> str:
    """Return a secret that the hub will take once, or nothing if this process cannot write to the home."""
    secret = os.urandom(16).hex()
    try:
        os.close(os.open(_path(secret), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError:
        return ""
    return secret


def take(secret: str) -> bool:
    """Use a secret up. Return whether it was a proof."""
    try:
        os.unlink(_path(secret))
    except OSError:
        return False
    return True


def _path(secret: str) -> str:
    return os.path.join(run_folder(), "proof-" + blake2s(secret.encode()).hexdigest())
