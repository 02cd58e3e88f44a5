"""Starts a hub under a cap on memory, with the limits that its argument gives as JSON."""

import json
import resource
import sys

import keyspan.net.http  # noqa: F401  # On a busy machine, loading it would use up a handshake's time.
from keyspan.hub.__main__ import main

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
main(**json.loads(sys.argv[1]))
