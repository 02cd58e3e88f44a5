"""An assistant that speaks raw JSON-RPC to a real bridge process, so that a test sees exactly what arrives."""

import itertools
import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress

from tests.support.waiting import PATIENCE, wait_until

LEGACY = "2025-11-25"
MODERN = "2026-07-28"


def text_of(result):
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")


def text_from(pending):
    """Wait for a started call's result, and return its text."""
    answer = pending.result(PATIENCE)
    assert "result" in answer, answer
    return text_of(answer["result"])


def error_of(pending):
    """Wait for a started request to fail, and return its JSON-RPC error."""
    answer = pending.result(PATIENCE)
    assert "error" in answer, str(answer)[:300]
    return answer["error"]


def refusal(result):
    """The text of a result, which must have `isError`."""
    assert result.get("isError"), result
    return text_of(result)


def assert_works(assistant):
    assert text_of(assistant.call("echo", {"text": "still here"})) == "still here"


def wrapped(tool, arguments=None, integration="demo"):
    """The tool and arguments with which `--all` makes a call."""
    return "call_integration_tool", {"integration": integration, "tool": tool, "arguments": arguments or {}}


class Assistant:
    def __init__(self, command, environment, stderr, *, version=LEGACY, name="test-assistant", capabilities=None):
        self.version = version
        self.info = {"name": name, "version": "1"}
        self.capabilities = capabilities or {}
        self.handlers = {"ping": lambda _: {}}
        """By method: takes the params of a server's request, and returns the result, or None for no answer."""
        self.lines = []
        """All that the bridge has written, unparsed."""
        self.notifications = []
        self.server_requests = []
        self.unclaimed = []
        """Whatever else came: answers to raw lines, batches, and second answers."""
        self._stderr = stderr
        self._ids = itertools.count(1)
        self._waiting = {}
        self._writing = threading.Lock()
        with stderr.open("wb") as errors:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def handshake(self):
        """Open as this assistant's era does, and return the result."""
        if self.version >= MODERN:
            return self.result("server/discover")
        params = {"protocolVersion": self.version, "capabilities": self.capabilities, "clientInfo": self.info}
        result = self.result("initialize", params)
        self.notify("notifications/initialized")
        return result

    def tools(self):
        """The first page, by name."""
        return {tool["name"]: tool for tool in self.result("tools/list")["tools"]}

    def call(self, tool, arguments=None):
        """Return the result, which may have `isError`."""
        return self.result("tools/call", {"name": tool, "arguments": arguments or {}})

    def start_call(self, tool, arguments=None):
        return self.start("tools/call", {"name": tool, "arguments": arguments or {}})

    def result(self, method, params=None):
        answer = self.request(method, params)
        assert "result" in answer, answer
        return answer["result"]

    def request(self, method, params=None, *, id=None):
        """Return the whole answer."""
        return self.start(method, params, id=id).result(PATIENCE)

    def start(self, method, params=None, *, id=None):
        """Return a future of the whole answer. Its `id` is the request's."""
        answer = Future()
        answer.id = next(self._ids) if id is None else id
        self._waiting[answer.id] = answer
        if self.version >= MODERN:
            stamp = {
                "io.modelcontextprotocol/protocolVersion": self.version,
                "io.modelcontextprotocol/clientInfo": self.info,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
            params = (params or {}) | {"_meta": stamp | (params or {}).get("_meta", {})}
        self.notify(method, params, id=answer.id)
        return answer

    def cancel(self, answer):
        self.notify("notifications/cancelled", {"requestId": answer.id})

    def notify(self, method, params=None, **fields):
        self.send({"jsonrpc": "2.0", **fields, "method": method} | ({} if params is None else {"params": params}))

    def send(self, message):
        self.send_raw(json.dumps(message).encode() + b"\n")

    def send_raw(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def notified(self, method):
        """Wait for such a notification, and return all of them so far."""
        return wait_until(lambda: [sent for sent in self.notifications if sent["method"] == method], method)

    def next_unclaimed(self):
        wait_until(lambda: self.unclaimed, "an answer")
        return self.unclaimed.pop(0)

    def close(self):
        """Close stdin, as assistants do, and return the bridge's exit code."""
        with suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self._reader.join()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.lines.append(line)
                try:
                    self._receive(json.loads(line))
                except (ValueError, RecursionError):
                    self.unclaimed.append(line)
        for answer in list(self._waiting.values()):
            answer.set_exception(AssertionError(f"The bridge ended without answering. {self.stderr}"))

    def _receive(self, message):
        match message:
            case {"method": _, "id": _}:
                self.server_requests.append(message)
                threading.Thread(target=self._answer, args=(message,), daemon=True).start()
            case {"method": _}:
                self.notifications.append(message)
            case {"id": int() | str() as id} if id in self._waiting:
                self._waiting.pop(id).set_result(message)
            case _:
                self.unclaimed.append(message)

    def _answer(self, request):
        envelope = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] not in self.handlers:
            self.send(envelope | {"error": {"code": -32601, "message": "Method not found"}})
        elif (result := self.handlers[request["method"]](request.get("params"))) is not None:
            self.send(envelope | {"result": result})
