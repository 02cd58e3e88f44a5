// One of the official TypeScript clients spawns a bridge, calls `echo`, and prints what it saw.
const [kind, command, ...args] = process.argv.slice(2);
const [clientModule, stdioModule] =
  kind === "v1"
    ? ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"]
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const { Client } = await import(clientModule);
const { StdioClientTransport } = await import(stdioModule);

const options = kind === "v2-auto" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new Client({ name: `typescript-${kind}`, version: "1" }, options);
await client.connect(new StdioClientTransport({ command, args }));
const { tools } = await client.listTools();
const [parameter] = tools.find(({ name }) => name === "echo").inputSchema.required;
const { content } = await client.callTool({ name: "echo", arguments: { [parameter]: "héllo 世界" } });
console.log(JSON.stringify({ text: content[0].text, version: client.getNegotiatedProtocolVersion?.() }));
await client.close();
