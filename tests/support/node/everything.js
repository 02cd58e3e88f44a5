// oidc-provider in front of server-everything, on two loopback ports. It ends when stdin closes.
// It prints its URL. GET /facts tells what it has seen.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import Provider, { errors } from "oidc-provider";

const options = JSON.parse(process.argv[2]);
const facts = { registrations: 0, refreshes: 0, refused_grants: 0, revoked_grants: 0, secrets: [] };
const sessions = new Map();

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

const authorizationServer = http.createServer();
const issuer = await listen(authorizationServer);
const origin = await listen(http.createServer(serve));
const resource = `${origin}/${options.transport === "sse" ? "sse" : "mcp"}`;
const metadataUrl = `${origin}/.well-known/oauth-protected-resource${new URL(resource).pathname}`;

// Left to itself, oidc-provider gives a refresh token only for `offline_access` with `prompt=consent`.
const alwaysRefreshable = { issueRefreshToken: () => true, expiresWithSession: () => false };
const oidc = new Provider(issuer, {
  ...(options.needs_offline_access ? {} : alwaysRefreshable),
  scopes: options.needs_offline_access ? ["openid", "offline_access", "mcp"] : ["mcp"],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  clients: options.clients,
  features: {
    clientCredentials: { enabled: true },
    deviceFlow: { enabled: true, userCodeConfirmSource: (context, form) => (context.body = form) },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, indicator) {
        if (indicator !== resource) throw new errors.InvalidTarget();
        return { scope: "mcp", accessTokenFormat: "opaque", accessTokenTTL: options.lifetime };
      },
    },
  },
});
oidc.on("registration_create.success", () => facts.registrations++);
oidc.on("grant.success", (context) => {
  if (context.oidc.params.grant_type === "refresh_token") facts.refreshes++;
  facts.secrets.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean));
});
oidc.on("grant.error", () => facts.refused_grants++);
oidc.on("grant.revoked", () => facts.revoked_grants++);
authorizationServer.on("request", oidc.callback());

async function serve(request, response) {
  const url = new URL(request.url, origin);
  const reply = (status, body, headers) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));

  if (url.pathname === "/facts") return reply(200, facts);
  if (url.href === metadataUrl) return reply(200, { resource, authorization_servers: [issuer], scopes_supported: ["mcp"] });
  if (origin + url.pathname !== resource && url.pathname !== "/messages") return reply(404, {});
  if (options.protected && !(await isAuthorized(request))) {
    return reply(401, { error: "invalid_token" }, { "www-authenticate": `Bearer resource_metadata="${metadataUrl}"` });
  }
  if (url.pathname === "/sse" && request.method !== "GET") return reply(405, {});

  const id = request.headers["mcp-session-id"] ?? url.searchParams.get("sessionId");
  if (id && !sessions.has(id)) {
    return reply(400, { jsonrpc: "2.0", error: { code: -32000, message: "Bad Request: No valid session ID provided" } });
  }
  const transport = id ? sessions.get(id) : await openSession(response);
  if (url.pathname === "/messages") await transport.handlePostMessage(request, response);
  if (url.pathname === "/mcp") await transport.handleRequest(request, response);
}

async function isAuthorized(request) {
  const value = request.headers.authorization?.replace(/^Bearer /, "");
  const token = (await oidc.AccessToken.find(value)) ?? (await oidc.ClientCredentials.find(value));
  return token?.aud === resource && token.scopes.has("mcp") && !token.isExpired;
}

async function openSession(response) {
  const { server, cleanup } = createServer();
  const remember = (id) => sessions.set(id, transport);
  const transport =
    options.transport === "sse"
      ? new SSEServerTransport("/messages", response)
      : new StreamableHTTPServerTransport({
          sessionIdGenerator: randomUUID,
          onsessioninitialized: remember,
          enableJsonResponse: options.transport === "json",
        });
  if (transport.sessionId) remember(transport.sessionId);
  server.server.onclose = () => sessions.delete(transport.sessionId) && cleanup(transport.sessionId);
  await server.connect(transport);
  return transport;
}

process.stdin.on("end", () => process.exit()).resume();
console.log(`ready ${resource}`);
