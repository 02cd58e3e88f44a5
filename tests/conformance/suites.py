"""The scenarios of the official conformance suite, and how to run one."""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from ruamel.yaml import YAML

from tests.support.assistant import LEGACY, MODERN
from tests.support.installation import shared_installation
from tests.support.programs import CHECKOUT, NODE_FOLDER, node

_PACKAGE = NODE_FOLDER / "node_modules/@modelcontextprotocol/conformance"
_CLIENT_MILLISECONDS = 180_000
"""The suite's own 30 s must cover two programs' starts and up to three sign-ins, which a busy machine overruns."""

OBJECT_TO_INITIALIZE = ("request-metadata", "http-standard-headers")
"""They want modern headers on every request, and a legacy assistant's `initialize` is passed on as it is."""


class Run(NamedTuple):
    scenario: str
    revision: str
    """The version that the server speaks."""
    assistant: str

    def __str__(self):
        return f"{self.scenario} {self.revision} {'modern' if self.assistant == MODERN else 'legacy'}"

    @property
    def should_pass(self):
        return not (self.scenario in OBJECT_TO_INITIALIZE and self.assistant != self.revision)


def suites():
    """Empty lists of required scenarios, if the package is not installed."""
    return {
        f"{LEGACY}, legacy assistant": _required(LEGACY, LEGACY),
        f"{MODERN}, modern assistant": _required(MODERN, MODERN),
        f"{MODERN}, legacy assistant": _required(MODERN, LEGACY),
        "Not required": [
            Run("auth/2025-03-26-oauth-metadata-backcompat", "2025-03-26", "2025-03-26"),
            Run("auth/2025-03-26-oauth-endpoint-fallback", "2025-03-26", "2025-03-26"),
            Run("json-schema-2020-12-preservation", LEGACY, LEGACY),
            Run("auth/client-credentials-basic", LEGACY, LEGACY),
            Run("auth/client-credentials-jwt", LEGACY, LEGACY),
        ],
    }


@contextmanager
def runner(folder):
    """Yield a function that returns whether a run passed, and its report. One hub serves them all, for speed."""

    def once(run):
        client = shlex.join([sys.executable, "-m", "tests.conformance.assistant", run.assistant])
        options = ["--scenario", run.scenario, "--spec-version", run.revision, "--force", "--command", client]
        done = subprocess.run(
            node(_PACKAGE / "dist/index.js", "client", "--timeout", str(_CLIENT_MILLISECONDS), *options),
            cwd=CHECKOUT,
            env=os.environ | {"NODE_COMPILE_CACHE": str(folder / "compiled")},
            capture_output=True,
            text=True,
        )
        return done.returncode == 0 and "OVERALL: PASSED" in done.stderr, done.stdout + done.stderr

    def attempt(run):
        """A run counts only if its issuer has a new port: Keyspan would rightly reuse an earlier registration."""
        while True:
            earlier = len(keyspan.browser.tabs)
            outcome = once(run)
            ports = [urlsplit(tab.url).port for tab in keyspan.browser.tabs]
            if set(ports[:earlier]).isdisjoint(ports[earlier:]):
                return outcome

    with shared_installation(folder) as keyspan:
        yield attempt


def _required(revision, assistant):
    path = _PACKAGE / "requirements" / f"{revision}.yaml"
    return [Run(name, revision, assistant) for name in YAML().load(path)["client"]] if path.exists() else []
