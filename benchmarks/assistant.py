"""The least that an assistant can be. It checks every answer, but never inside a timed stretch."""

import contextlib
import itertools
import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import psutil

from benchmarks import payloads

_PATIENCE_SECONDS = 40
_EXIT_SECONDS = 5
_CLIENT = {"name": "bench", "version": "1"}
_META = {
    "io.modelcontextprotocol/protocolVersion": payloads.MODERN,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Unsupported(Exception):
    """The bridge gave a wrong answer, or none."""


class Assistant:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], *, modern: bool = False, integration: str = ""
    ) -> None:
        """With `integration`, tools are reached through the two of `keyspan-bridge --all`."""
        self._meta = {"_meta": _META} if modern else {}
        self._integration = integration
        self._ids = itertools.count(1)
        self._lines: list[bytes] = []
        self._pieces: list[bytes] = []
        self._ended = 0.0
        self.started = time.perf_counter()
        self.process = psutil.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.stdin.close()
        for ending in (signal.SIGTERM, signal.SIGKILL):  # A peer may hang in its handler.
            with contextlib.suppress(ProcessLookupError, psutil.TimeoutExpired):
                os.killpg(self.process.pid, ending)
                self.process.wait(_EXIT_SECONDS)
        self.process.stdout.close()

    def list_tools(self, expected: int = 60) -> float:
        """Make the handshake and list the tools. Return the seconds since the spawn."""
        if self._meta:
            self._ask("server/discover", {})
        else:
            self._ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT})
            self._write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        if len(self._ask("tools/list", {})["tools"]) != (2 if self._integration else expected):
            raise Unsupported("wrong number of tools")
        return self._ended - self.started

    def call(self, **arguments: Any) -> float:
        """Return the seconds that one call takes."""
        line = self._call_line(arguments)
        start = time.perf_counter()
        self._write(line)
        _check(self._answer(), arguments)
        return self._ended - start

    def discard_call(self, **arguments: Any) -> None:
        """Make a call and keep none of its answer, which would hold up this process's other threads."""
        self._write(self._call_line(arguments))
        while not self.process.stdout.read(1 << 16).endswith(b"\n"):
            pass

    def calls_a_second(self, count: int, in_flight: int) -> float:
        requests, answers = [self._call_line({}) for _ in range(count)], []
        start = time.perf_counter()
        self._write(b"".join(requests[:in_flight]))
        for sent in range(in_flight, count + in_flight):
            answers.append(self._answer())
            if sent < count:
                self._write(requests[sent])
        for answer in answers:
            _check(answer, {})
        return count / (self._ended - start)

    def _call_line(self, arguments: dict[str, Any]) -> bytes:
        if not self._integration:
            return self._line("tools/call", {"name": "tool_7", "arguments": arguments})
        inner = {"integration": self._integration, "tool": "tool_7", "arguments": arguments}
        return self._line("tools/call", {"name": "call_integration_tool", "arguments": inner})

    def _line(self, method: str, params: dict[str, Any]) -> bytes:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params | self._meta}
        return json.dumps(request).encode() + b"\n"

    def _ask(self, method: str, params: dict[str, Any]) -> Any:
        self._write(self._line(method, params))
        return _result(self._answer())

    def _write(self, data: bytes) -> None:
        try:
            self.process.stdin.write(data)
        except BrokenPipeError:
            raise Unsupported("it exited") from None

    def _answer(self) -> bytes:
        while True:
            while not self._lines:
                self._read()
            if b'"method"' not in (line := self._lines.pop(0))[:40]:
                return line

    def _read(self) -> None:
        output = self.process.stdout
        if not select.select([output], [], [], _PATIENCE_SECONDS)[0] or not (chunk := output.read(1 << 16)):
            raise Unsupported("no answer")
        if b"\n" not in chunk:
            self._pieces.append(chunk)
            return
        self._ended = time.perf_counter()
        first, *others, rest = chunk.split(b"\n")
        self._lines += [b"".join([*self._pieces, first]), *others]
        self._pieces = [rest]


def _result(line: bytes) -> Any:
    if "result" not in (answer := json.loads(line)):
        raise Unsupported(str(answer.get("error"))[:200])
    return answer["result"]


def _check(line: bytes, arguments: dict[str, Any]) -> None:
    if (text := _result(line)["content"][0]["text"]) != payloads.text(**arguments):
        raise Unsupported(text[:200])
