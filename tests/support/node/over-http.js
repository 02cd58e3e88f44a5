// Serves a stdio server over Streamable HTTP on loopback, and prints its URL. Its arguments are the server's, for Node.
// All clients share the one process, which is slow to start. Only requests and their answers pass.
import { spawn } from "node:child_process";
import http from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(2)], {
  stdio: ["pipe", "pipe", "inherit"],
});
child.on("exit", () => process.exit());
process.on("SIGTERM", () => child.kill("SIGKILL"));

const waiting = new Map();
let lastId = 0;
createInterface(child.stdout).on("line", (line) => {
  const message = JSON.parse(line);
  if (!message.method) waiting.get(message.id)?.(message);
});

const server = http.createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = await json(request);
  if (message.id === undefined) return response.writeHead(202).end();
  waiting.set(++lastId, (answer) =>
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ...answer, id: message.id })),
  );
  child.stdin.write(`${JSON.stringify({ ...message, id: lastId })}\n`);
});
server.listen(0, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${server.address().port}/mcp`));
