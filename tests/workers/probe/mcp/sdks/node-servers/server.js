// A server of the official TypeScript SDK, wired as its examples are: server.js SOCKET_FD MAJOR MODE...
import { randomUUID } from "node:crypto";
import express from "express";

const [descriptor, major, ...modes] = process.argv.slice(2);
const load = (first, second) => import(`@modelcontextprotocol/${major === "1" ? first : second}`);
const { McpServer } = await load("sdk/server/mcp.js", "server");
const app = express().use(express.json());
const sessions = new Map();

function build() {
  const server = new McpServer({ name: "official", version: "0.3.0" });
  server.registerTool("greet", { description: "Say hello." }, () => ({ content: [] }));
  return server;
}

if (modes.includes("http+sse")) {
  const { SSEServerTransport } = await load("sdk/server/sse.js", "server-legacy/sse");
  app.get("/sse", async (_, response) => {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    await build().connect(transport);
  });
  app.post("/messages", (request, response) =>
    sessions.get(request.query.sessionId).handlePostMessage(request, response, request.body),
  );
} else if (modes.includes("modern")) {
  const { createMcpHandler } = await import("@modelcontextprotocol/server");
  const { toNodeHandler } = await import("@modelcontextprotocol/node");
  const handle = toNodeHandler(createMcpHandler(build, { responseMode: modes.includes("json") ? "json" : "sse" }));
  app.all("/mcp", (request, response) => handle(request, response, request.body));
} else {
  const transports = await load("sdk/server/streamableHttp.js", "node");
  const Transport = transports.StreamableHTTPServerTransport ?? transports.NodeStreamableHTTPServerTransport;
  app.all("/mcp", async (request, response) => {
    let transport = sessions.get(request.get("mcp-session-id"));
    if (!transport) {
      transport = new Transport({
        sessionIdGenerator: modes.includes("stateful") ? randomUUID : undefined,
        enableJsonResponse: modes.includes("json"),
        onsessioninitialized: (session) => sessions.set(session, transport),
      });
      await build().connect(transport);
    }
    await transport.handleRequest(request, response, request.body);
  });
}
app.listen({ fd: Number(descriptor) });
