// An interrupted run. `node chain.js` resumes the one on its standard input.
// The chain is a, hand-off to b, tool c, hand-off to d, which is as deep as it may go.
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

import { RunState } from "@openai/agents";

import { ADA, agent, ask, call, codes, heard, setUp, to } from "./kit.js";

function build(world, turns) {
  const tools = [
    world.tool("crm_query"),
    world.tool("web_search"),
    world.tool("send_email", "sent", { needsApproval: true }),
  ];
  const d = agent("d", turns.d, { tools: [...tools, agent("e").asTool({})] });
  const b = world.agent("b", turns.b, { callees: [agent("c", turns.c, { handoffs: [d] })] });
  return { a: agent("a", turns.a, { handoffs: [b] }), b, d };
}

export async function interrupt(world) {
  const d = [call("crm_query"), call("send_email", { to: "cfo@acme.example" })];
  const runner = world.runner(build(world, { a: [to("b")], b: [ask("c")], c: [to("d")], d }).a);
  const result = await runner.run("Go", ADA);
  return JSON.stringify({ state: result.state.toString(), label: runner.label(result) });
}

export async function resume(world, json) {
  const { a, b, d } = build(world, {
    b: [call("web_search"), "b's answer"],
    d: [[call("web_search"), ask("e")], "d's answer"],
  });
  const runner = world.runner(a);
  const saved = JSON.parse(json);
  const state = await RunState.fromString(a, saved.state);
  state.approve(state.getInterruptions()[0]);
  const result = await runner.run(state, { ...ADA, label: saved.label });
  return {
    ran: world.ran,
    d: [heard(d).at(-3), ...codes(d).slice(-2)],
    b: [heard(b).at(-2), codes(b).at(-1)],
    output: result.finalOutput,
    label: runner.label(result),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  console.log(JSON.stringify(await resume(await setUp(), await text(process.stdin))));
