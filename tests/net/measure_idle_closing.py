"""Sends writes just as real Node and uvicorn servers close their idle connections, and counts those that fail.

It is not among the everyday tests. Run it with: pytest -s tests/net/measure_idle_closing.py
"""

import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.assistant import MODERN
from tests.support.programs import needs, running

CONNECTIONS, ROUNDS = 16, 8
NODE = """
const server = require("http").createServer((request, response) => {
  let body = "";
  request.on("data", part => body += part).on("end", () => {
    const result = {resultType: "complete", content: [], tools: [{name: "work", inputSchema: {type: "object"}}]};
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify({jsonrpc: "2.0", id: JSON.parse(body).id, result}));
  });
}).listen(0, "127.0.0.1", () => console.log(server.address().port));
"""
UVICORN = """
import socket, sys, uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

async def app(scope, receive, send):
    result = {"resultType": "complete", "content": [], "tools": [{"name": "work", "inputSchema": {"type": "object"}}]}
    request = await Request(scope, receive).json()
    await JSONResponse({"jsonrpc": "2.0", "id": request.get("id"), "result": result})(scope, receive, send)

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
config = uvicorn.Config(app, lifespan="off", log_level="error", timeout_keep_alive=int(sys.argv[1]))
uvicorn.Server(config).run([listener])
"""


def idle_limit(port):
    """Return after how many idle seconds the server really closes a connection."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n{}")
        while connection.recv(4096):
            answered = time.monotonic()
        return round(time.monotonic() - answered)


@pytest.mark.parametrize("kind", ["node", "uvicorn-5", "uvicorn-2"])
def test_no_write_meets_a_closing_connection(relay, kind):
    command = [needs("node"), "-e", NODE] if kind == "node" else [sys.executable, "-c", UVICORN, kind[-1]]

    def count_failures(assistant):
        time.sleep(random.random())
        assistant.call("work")
        failures = 0
        for _ in range(ROUNDS):
            time.sleep(limit + random.uniform(-0.003, 0.002))
            answer = assistant.request("tools/call", {"name": "work", "arguments": {}})
            failures += "error" in answer or bool(answer["result"].get("isError"))
        return failures

    with running(command, stdout=subprocess.PIPE) as server, ThreadPoolExecutor(CONNECTIONS) as pool:
        limit = idle_limit(port := int(server.stdout.readline()))
        assistants = [relay.assistant(f"http://127.0.0.1:{port}/{number}", MODERN) for number in range(CONNECTIONS)]
        failures = sum(pool.map(count_failures, assistants))
    print(f"\n{kind} closes after {limit} s: {failures} of {CONNECTIONS * ROUNDS} writes failed")
    assert failures == 0
