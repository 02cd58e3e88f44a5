"""Runs a hub that is killed just before its Nth write. Its secrets are split as they are on Windows."""

import itertools
import os
import signal
import sys

from keyspan.auth.secrets import encrypted_file, index
from keyspan.auth.secrets.keychain import WINDOWS_PART_SIZE
from keyspan.hub.__main__ import main
from keyspan.system.files import replace_file

writes = itertools.count(1)


def write_or_die(path, content):
    if next(writes) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
    replace_file(path, content)


index.replace_file = encrypted_file.replace_file = write_or_die
encrypted_file.EncryptedFile.part_size = WINDOWS_PART_SIZE
main()
