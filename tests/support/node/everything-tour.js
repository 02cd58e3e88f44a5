// The official client uses every feature of server-everything, and prints all that it saw.
// Usage: everything-tour.js URL, or everything-tour.js BRIDGE NAME
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const [target, ...args] = process.argv.slice(2);
const Direct = target.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
const transport = args.length ? new StdioClientTransport({ command: target, args }) : new Direct(new URL(target));
const capabilities = {
  roots: { listChanged: true },
  sampling: {},
  elicitation: { form: {}, url: {} },
  tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
};
const client = new Client({ name: "tour", version: "1" }, { capabilities });
const seen = { answers: {}, questions: [], progress: [] };
const heard = [];
let root = "file:///first";

const replies = {
  "roots/list": () => ({ roots: [{ uri: root }] }),
  "sampling/createMessage": () => ({ role: "assistant", model: "none", content: { type: "text", text: "héllo" } }),
  "elicitation/create": ({ mode }) => ({ action: "accept", content: mode === "url" ? undefined : { name: "世界" } }),
  "tasks/get": ({ taskId }) => ({ taskId, status: "completed" }),
  "tasks/result": ({ taskId }) => replies[taskId]({}),
};
client.fallbackRequestHandler = async ({ method, params }) => {
  if (method !== "roots/list") seen.questions.push({ method, params });
  return params?.task ? { task: { taskId: method, status: "working" } } : replies[method](params);
};
client.fallbackNotificationHandler = async (notification) => heard.push(notification);
client.removeNotificationHandler("notifications/progress"); // Its own drops the last, if the result is close behind.

async function ask(method, params, label = "") {
  const answer = await client.request({ method, params }, ResultSchema).catch(({ code, message, data }) => ({ code, message, data }));
  seen.answers[`${method} ${params?.name ?? params?.uri ?? ""} ${label}`.trim()] = answer;
  return answer;
}
const call = (name, given = {}, more = {}, label = "") => ask("tools/call", { name, arguments: given, ...more }, label);

async function hear(wanted) {
  while (!heard.some(wanted)) await new Promise((resolve) => setTimeout(resolve, 10));
  return heard.find(wanted);
}
const rootsArrived = () => hear(({ params }) => String(params?.data).startsWith("Roots updated"));

async function lists() {
  const { resources } = await ask("resources/list");
  for (const { uri } of resources) await ask("resources/read", { uri });
  for (const kind of ["text/1", "blob/2", "none"]) await ask("resources/read", { uri: `demo://resource/dynamic/${kind}` });
  await ask("resources/templates/list");
  const given = { city: "Zürich", department: "Sales", name: "Eve", resourceType: "Text", resourceId: "1" };
  for (const { name } of (await ask("prompts/list")).prompts) await ask("prompts/get", { name, arguments: given });
  const ref = { type: "ref/prompt", name: "completable-prompt" };
  await ask("completion/complete", { ref, argument: { name: "name", value: "" }, context: { arguments: given } });
  await ask("tools/list");
  await ask("ping");
  await ask("future/method");
}

async function tools() {
  await call("echo", { message: "héllo 世界 \ud83d" });
  await call("get-annotated-message", { messageType: "error", includeImage: true });
  await call("get-env");
  await call("get-resource-links", { count: 4 });
  await call("get-resource-reference");
  await call("get-structured-content", { location: "Chicago" });
  await call("get-sum", { a: 0.1, b: 0.2 });
  await call("get-sum", { a: "wrong" }, {}, "invalid");
  await call("get-tiny-image");
  // Without `data`, it would fetch a file from the internet.
  await call("gzip-file-as-resource", { name: "a.gz", data: "data:text/plain,hello", outputType: "resource" });
  await call("trigger-long-running-operation", { duration: 0.1, steps: 3 }, { _meta: { progressToken: "p" } });
  seen.progress = heard.filter(({ method }) => method === "notifications/progress");
}

async function questions() {
  await call("trigger-sampling-request", { prompt: "Hi" });
  await call("trigger-elicitation-request");
  await call("trigger-url-elicitation", { url: "http://127.0.0.1/never-opened", elicitationId: "e" });
  await call("trigger-url-elicitation", { url: "http://127.0.0.1/never-opened", errorPath: true }, {}, "error");
  await call("trigger-sampling-request-async", { prompt: "Hi" });
  await call("trigger-elicitation-request-async");
}

async function notifications() {
  await ask("logging/setLevel", { level: "debug" });
  heard.length = 0;
  root = "file:///second";
  await client.sendRootsListChanged();
  await rootsArrived();
  await call("get-roots-list");
  const uri = "demo://resource/dynamic/text/7";
  await ask("resources/subscribe", { uri });
  await call("toggle-subscriber-updates");
  seen.updated = await hear(({ method }) => method === "notifications/resources/updated");
  await ask("resources/unsubscribe", { uri });
  await call("toggle-simulated-logging");
  await hear(({ params }) => /level.message/i.test(params?.data));
}

async function tasks() {
  const research = (topic) => call("simulate-research-query", { topic }, { task: { ttl: 60000 } }, topic);
  const [{ task: kept }, { task: dropped }] = [await research("kept"), await research("dropped")];
  await ask("tasks/result", { taskId: kept.taskId });
  await ask("tasks/get", { taskId: kept.taskId });
  await ask("tasks/result", { taskId: dropped.taskId }, "second");
  await ask("tasks/cancel", { taskId: dropped.taskId });
  await ask("tasks/list");
  await hear(({ method }) => method === "notifications/tasks/status");
}

await client.connect(transport);
seen.server = [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()];
await rootsArrived();
await lists();
await notifications();
await tools();
await Promise.all([questions(), tasks()]);
process.stdout.write(JSON.stringify(seen), () => process.exit());
