// Stands in for a chat app and its model: starts a server, makes one call, and quits.
//
//   node client.mjs TOOL ARGUMENTS COMMAND...
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [name, json, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "example", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const result = await client.callTool({ name, arguments: JSON.parse(json) });
console.log(`${name} ${json}\n  ${result.isError ? "BLOCKED" : "ok"}: ${result.content[0].text.trim()}`);
await client.close();
process.exitCode = result.isError ? 3 : 0;
