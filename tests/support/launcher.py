"""Starts a hub under a cap on memory, with other constants: launcher.py keyspan.module.NAME=VALUE …"""

import ast
import importlib
import resource
import sys

_MEMORY_CAP = 1 << 30

resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
for argument in sys.argv[1:]:
    path, _, value = argument.partition("=")
    module, _, name = path.rpartition(".")
    assert hasattr(importlib.import_module(module), name), path
    setattr(sys.modules[module], name, ast.literal_eval(value))
importlib.import_module("keyspan.net.http")  # On a busy machine, loading it would use up a handshake's patience.
importlib.import_module("keyspan.hub.__main__").main()
