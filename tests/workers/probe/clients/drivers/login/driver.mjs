// Takes the major version, 1 or 2. Reads {visits, seconds}, and prints where each login would open the browser.
import dns from "node:dns";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const AT_ONCE = 8;
const modules =
  process.argv.at(-1) === "1"
    ? ["index", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

// Names under .test are the test's own server, and no other name exists.
dns.lookup = (name, options, done) => {
  if (!name.endsWith(".test")) return setImmediate(done, Object.assign(new Error(name), { code: "ENOTFOUND" }));
  setImmediate(done, null, ...(options.all ? [[{ address: "127.0.0.1", family: 4 }]] : ["127.0.0.1", 4]));
};

async function visit({ url, registered }) {
  let browser, discovered;
  let information = registered ? { client_id: "by-hand" } : undefined;
  const authProvider = {
    redirectUrl: "http://127.0.0.1/callback",
    clientMetadataUrl: "https://client.test/client.json",
    clientMetadata: { redirect_uris: ["http://127.0.0.1/callback"] },
    clientInformation: () => information,
    saveClientInformation: (given) => (information = given),
    saveDiscoveryState: (state) => (discovered = state.authorizationServerMetadata),
    tokens() {},
    saveCodeVerifier() {},
    redirectToAuthorization(page) {
      // Version 2 makes this test as soon as the browser has come back.
      if (discovered) sdk.assertSecureTokenEndpoint?.(discovered.token_endpoint);
      browser = String(page);
    },
  };
  const client = new sdk.Client({ name: "driver", version: "1" });
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider });
  const error = await client.connect(transport).catch(String);
  return browser ? { browser } : { error };
}

console.warn = console.debug = () => {};
process.on("unhandledRejection", () => {});
const { visits, seconds } = await json(process.stdin);
const results = [];
const lane = async () => {
  while (results.length < visits.length) {
    results.push(Promise.race([visit(visits[results.length]), sleep(seconds * 1000, { error: "no answer" })]));
    await results.at(-1);
  }
};
await Promise.all(Array.from({ length: AT_ONCE }, lane));
process.stdout.write(JSON.stringify(await Promise.all(results)), () => process.exit());
