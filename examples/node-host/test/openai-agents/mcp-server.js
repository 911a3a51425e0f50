// An MCP server on standard input and output, for the SDK's real client.
import { createInterface } from "node:readline";

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "test", version: "1" },
  }),
  "tools/list": () => ({
    tools: ["crm_query", "web_search", "unlisted"].map((name) => ({
      name,
      inputSchema: { type: "object", properties: {} },
    })),
  }),
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: `result of ${name}` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer =
    method in methods ? { result: methods[method](params) } : { error: { code: -32601, message: "Method not found" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
