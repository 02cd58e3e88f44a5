"""Starts a hub with other limits, given as MODULE:NAME=NUMBER. Name a module before any that imports from it."""

import importlib
import re
import sys

from keyspan.hub.__main__ import main

for setting in sys.argv[1:]:
    module, name, number = re.split("[:=]", setting)
    limits = importlib.import_module(f"keyspan.{module}")
    setattr(limits, name, type(getattr(limits, name))(number))
main()
