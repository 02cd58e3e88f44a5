"""A provider made of parts that others wrote: oidc-provider in front of server-everything."""

import json
from contextlib import ExitStack
from subprocess import PIPE, STDOUT
from types import SimpleNamespace

import httpx2

from tests.support.programs import node, running


class Everything(ExitStack):
    def __init__(
        self, *, lifetime=3600, transport="streamable", protected=True, needs_offline_access=False, clients=()
    ):
        """`transport` is "streamable", "json" (the same, with JSON replies) or "sse" (the old HTTP+SSE).

        `clients` holds the metadata of those that are registered ahead of time.
        """
        super().__init__()
        self._options = json.dumps(
            {
                "lifetime": lifetime,
                "transport": transport,
                "protected": protected,
                "needs_offline_access": needs_offline_access,
                "clients": clients,
            }
        )

    def __enter__(self):
        # One of its tools prints the environment, so it gets none.
        command = node("everything.js", self._options)
        server = self.enter_context(running(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env={}))
        said = []
        for line in server.stdout:
            if line.startswith("ready "):
                self.url = line.split()[1]
                return self
            said.append(line)
        raise AssertionError("".join(said))

    @property
    def facts(self):
        """registrations, refreshes, refused_grants (replays among them), revoked_grants and secrets."""
        reply = httpx2.get(httpx2.URL(self.url).join("/facts"), trust_env=False, verify=False)
        return SimpleNamespace(**reply.json())

    @property
    def secrets(self):
        return self.facts.secrets
