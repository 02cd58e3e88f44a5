// The official TypeScript client uses the server of tests/support/sdk_server.py, and prints what it saw.
// Usage: sdk-tour.js MODE URL, or sdk-tour.js MODE BRIDGE NAME. MODE is legacy or auto.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const capabilities = { roots: {}, sampling: {}, elicitation: { form: {} } };
const client = new Client({ name: "tour", version: "1" }, { capabilities, versionNegotiation: { mode } });
const progress = [];
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
client.setRequestHandler("sampling/createMessage", () => ({ role: "assistant", model: "none", content: { type: "text", text: "héllo" } }));
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { text: "世界" } }));
client.setNotificationHandler("notifications/progress", ({ params }) => progress.push(params));
await client.connect(
  args.length ? new StdioClientTransport({ command: target, args }) : new StreamableHTTPClientTransport(new URL(target)),
);

const seen = {
  version: client.getNegotiatedProtocolVersion(),
  about: [client.getServerVersion().name, client.getInstructions()],
  tools: await client.listTools(),
  add: await client.callTool({ name: "add", arguments: { a: 2, b: 3 } }),
  fail: await client.callTool({ name: "fail", arguments: {} }),
  consult: await client.callTool({ name: "consult", arguments: {} }),
  count: await client.callTool({ name: "count", arguments: {}, _meta: { progressToken: "p" } }),
  resources: await client.listResources(),
  templates: await client.listResourceTemplates(),
  read: await client.readResource({ uri: "note://pinned" }),
  prompts: await client.listPrompts(),
  prompt: await client.getPrompt({ name: "greet", arguments: { name: "世界" } }),
  completion: await client.complete({ ref: { type: "ref/prompt", name: "greet" }, argument: { name: "name", value: "w" } }),
  progress,
};
console.log(JSON.stringify(seen));
await client.close();
