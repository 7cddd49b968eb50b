// Usage: node driver.mjs 1|2. Reads a line of {urls, seconds}, and answers with a line of what each URL gave.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const AT_ONCE = 6;
const STALLED_MS = 500;
const major = process.argv[2];
const modules =
  major === "1"
    ? ["index", "streamableHttp", "sse"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client"];
const { Client, StreamableHTTPClientTransport, SSEClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(name)))),
);
const ways = [
  [StreamableHTTPClientTransport, {}],
  ...(major === "2" ? [[StreamableHTTPClientTransport, { versionNegotiation: { mode: "auto" } }]] : []),
  [SSEClientTransport, {}],
];

async function listed(client) {
  const names = new Set();
  const cursors = new Set();
  let cursor;
  while (client.getServerCapabilities()?.tools && !cursors.has(cursor)) {
    cursors.add(cursor);
    const page = await client.listTools(cursor && { cursor });
    page.tools.forEach((tool) => names.add(tool.name));
    cursor = page.nextCursor || undefined;
  }
  return { tools: names.size };
}

async function visit(url, opened) {
  const errors = [];
  for (const [Transport, options] of ways) {
    const client = new Client({ name: "driver", version: "1" }, options);
    opened.push(client);
    try {
      await client.connect(new Transport(new URL(url)));
    } catch (error) {
      errors.push(String(error));
      continue;
    }
    return await listed(client).catch((error) => ({ error: String(error) }));
  }
  return { error: errors.join("; ") };
}

async function bounded(url, seconds) {
  const opened = [];
  const result = await Promise.race([visit(url, opened), sleep(seconds * 1000, { error: "no answer" })]);
  opened.forEach((client) => client.close().catch(() => {}));
  return result;
}

console.warn = console.debug = () => {};
process.on("unhandledRejection", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  const { urls, seconds } = JSON.parse(line);
  const results = [];
  const lane = async () => {
    // A visit that hangs gives up its lane, so that the waits overlap.
    while (results.length < urls.length) {
      results.push(bounded(urls[results.length], seconds));
      await Promise.race([results.at(-1), sleep(STALLED_MS)]);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  console.log(JSON.stringify(await Promise.all(results)));
}
process.exit();
