// Evaluated where the clients are installed, with the arguments of caller.py.
const [major, url, calls] = process.argv.slice(1);
const modules =
  major === "1"
    ? ["index", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client"];
const { Client, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(name)))),
);
const client = new Client({ name: "caller", version: "1" }, { versionNegotiation: { mode: "auto" } });
const transport = new StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, given] of JSON.parse(calls)) results.push(await client.callTool({ name, arguments: given }));
console.log(JSON.stringify({ version: transport.protocolVersion, tools, results }));
await client.close();
