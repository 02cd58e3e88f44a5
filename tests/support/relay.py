"""One test's connections and assistants, on a hub that it shares with others."""

import re
import secrets
from pathlib import Path

from keyspan.ipc.requests import Add, Remove, SetRules, Status
from keyspan.model import Options, Rule
from tests.support.assistant import LEGACY, MODERN


class Relay:
    def __init__(self, keyspan):
        self.keyspan = keyspan
        self._names = {}
        self._assistants = []

    def name(self, server):
        """The connection to a server or URL. It is added on first use, with every tool allowed."""
        url = getattr(server, "url", server)
        if url not in self._names:
            name = self._names[url] = f"test-{secrets.token_hex(3)}"
            with self.keyspan.control() as control:
                control.ask(Add(url, Options(name=name)))
                control.ask(SetRules(name, {"*": Rule.ALLOW}))
        return self._names[url]

    def bridge(self, server, version=LEGACY, **options):
        self._assistants.append(self.keyspan.bridge(self.name(server), version=version, **options))
        return self._assistants[-1]

    def assistant(self, server, version=LEGACY, **options):
        """One that has made any handshake that it needs, and had its tools."""
        assistant = self.bridge(server, version, **options)
        if version != MODERN:
            assistant.handshake()
        assistant.tools()
        return assistant

    def peak_memory(self):
        """The hub's, in MiB. Linux only."""
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.keyspan.hub_pid()}/status").read_text())[1]) >> 10

    def close(self):
        for assistant in self._assistants:
            assistant.close()
        with self.keyspan.control() as control:
            for connection in control.ask(Status()).connections:
                control.ask(Remove(connection.name))
