// Does with one peer what first.js does with Highwater: first-peer.js PEER SCRATCH
import { readFileSync } from "node:fs";

const [peer, scratch] = process.argv.slice(2);
const { opa, cedar } = JSON.parse(readFileSync(`${scratch}/world.json`, "utf8"));

if (peer === "opa-wasm") {
  const { loadPolicy } = await import("@open-policy-agent/opa-wasm");
  const policy = await loadPolicy(readFileSync(`${scratch}/policy.wasm`));
  policy.setData(opa.data);
  if (policy.evaluate(opa.inputs[0])[0].result) console.log("allowed");
} else {
  const { isAuthorized } = await import("@cedar-policy/cedar-wasm/nodejs");
  const call = { ...cedar.requests[0], entities: cedar.entities[0], policies: { staticPolicies: cedar.policy } };
  if (isAuthorized(call).response.decision === "allow") console.log("allowed");
}
