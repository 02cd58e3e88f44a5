// An official TypeScript client uses `--all`: it searches, makes the calls it is given, and approves once when asked.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [packages, kind, command, calls] = process.argv.slice(2);
const load = createRequire(pathToFileURL(`${packages}/`));
const base = kind === "v1" ? "@modelcontextprotocol/sdk/client" : "@modelcontextprotocol/client";
const { Client } = load(kind === "v1" ? `${base}/index.js` : base);
const { StdioClientTransport } = load(kind === "v1" ? `${base}/stdio.js` : `${base}/stdio`);

const era = kind === "v2-auto" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new Client({ name: kind, version: "1" }, { capabilities: { elicitation: { form: {} } }, ...era });
const question = kind === "v1" ? load("@modelcontextprotocol/sdk/types.js").ElicitRequestSchema : "elicitation/create";
client.setRequestHandler(question, () => ({ action: "accept", content: { choice: "Allow once" } }));
await client.connect(new StdioClientTransport({ command, args: ["--all"] }));
await client.listTools();
const texts = [];
for (const [name, args] of JSON.parse(calls)) {
  texts.push((await client.callTool({ name, arguments: args })).content[0].text);
}
console.log(JSON.stringify(texts));
await client.close();
