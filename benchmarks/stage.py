"""The server, a throwaway home, and each bridge's way of being started."""

import json
import os
import secrets
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import trustme

from benchmarks.assistant import Assistant
from benchmarks.server import STATIC_TOKEN

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools"
KEYSPAN = "Keyspan"
PEERS = ("mcp-remote", "supergateway", "mcp-stdio")
_BROWSER = '#!/bin/sh\n"{python}" -c "import sys, urllib.request as r; r.urlopen(sys.argv[1])" "$1" >/dev/null 2>&1 &\n'


@dataclass(frozen=True)
class Case:
    title: str
    traits: str = "plain"
    """The server's."""
    modern: bool = False
    """Whether the assistant is."""
    through_all: bool = False
    distant: bool = False

    @property
    def name(self) -> str:
        return self.traits.replace("+", "-") + ("-far" if self.distant else "")


@dataclass
class Stage:
    programs: Path
    """The folder of Keyspan's executables."""
    home: Path
    environment: dict[str, str]
    ports: tuple[int, int]

    def url(self, case: Case) -> str:
        """Only localhost offers a sign-in, so that an open server is seen to be open."""
        host = "localhost" if "oauth" in case.traits else "127.0.0.1"
        return f"{'https' if case.distant else 'http'}://{host}:{self.ports[case.distant]}/{case.traits}/mcp"

    def keyspan(self, *arguments: str) -> str:
        command = [str(self.programs / "keyspan"), *arguments]
        return subprocess.run(
            command, env=self.environment, input="", text=True, capture_output=True, check=True
        ).stdout

    def hub(self) -> psutil.Process:
        return psutil.Process(json.loads(self.keyspan("hub", "status", "--json"))["pid"])

    def leave_overnight(self) -> None:
        """No hub is running, and the saved lists are too old to be served without asking the server."""
        self.keyspan("hub", "stop")
        with closing(sqlite3.connect(self.home / ".keyspan/state.sqlite")) as database, database:
            database.execute("UPDATE lists SET checked = checked - 86400")

    def prepare(self, bridge: str, case: Case, tools: int = 60) -> None:
        """Sign in and use it once, as a user has before any ordinary day. Raises Unsupported if it cannot."""
        if bridge == KEYSPAN:
            self.keyspan("hub", "stop")
            self.keyspan("connect", self.url(case), "--name", case.name)
        with self.assistant(bridge, case) as assistant:
            assistant.list_tools(tools)
            assistant.call()

    def assistant(self, bridge: str, case: Case) -> Assistant:
        integration = case.name if case.through_all and bridge == KEYSPAN else ""
        return Assistant(self._command(bridge, case), self.environment, modern=case.modern, integration=integration)

    def _command(self, bridge: str, case: Case) -> list[str]:
        """Node's bridges are run directly: through npx, as most users have them, they would start slower still."""
        url, signs_in, translates = self.url(case), "oauth" in case.traits, "modern" in case.traits and not case.modern
        node = [str(TOOLS / "node/bin/node"), str(TOOLS / "bench/npm/node_modules/.bin" / bridge)]
        if bridge == "mcp-remote":
            return [*node, url, "--silent", *(["--protocol", "auto"] if translates else [])]
        if bridge == "supergateway":
            return [
                *node,
                "--streamableHttp",
                url,
                "--logLevel",
                "none",
                *(["--oauth2Bearer", STATIC_TOKEN] * signs_in),
            ]
        if bridge == "mcp-stdio":
            era = ["--protocol-era", "modern"] if "modern" in case.traits else []
            return [str(TOOLS / "bench/mcp-stdio/bin/mcp-stdio"), url, *(["--oauth"] * signs_in), *era]
        return [str(self.programs / "keyspan-bridge"), "--all" if case.through_all else case.name]


@contextmanager
def set_stage(programs: Path) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory() as name:
        home, authority = Path(name), trustme.CA()
        authority.cert_pem.write_to_path(str(home / "ca.pem"))
        authority.issue_cert("localhost", "127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            str(home / "tls.pem")
        )
        (home / "browser").write_text(_BROWSER.format(python=sys.executable))
        (home / "browser").chmod(0o755)
        (home / "key").write_text(secrets.token_hex(32))
        environment = {
            "HOME": name,
            "PATH": os.environ["PATH"],
            "BROWSER": str(home / "browser"),
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            **dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], str(home / "ca.pem")),
        }
        command = [sys.executable, "-m", "benchmarks.server", str(home / "tls.pem")]
        with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout
            plain, distant = map(int, server.stdout.readline().split())
            stage = Stage(programs, home, environment, (plain, distant))
            try:
                stage.keyspan("config", "set", "key-file", str(home / "key"))
                yield stage
            finally:
                stage.keyspan("hub", "stop")
                server.kill()
