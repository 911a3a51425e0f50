import { generateKeyPairSync } from "node:crypto";

import { type Guard, type Level, publicKey, signCertificate } from "../index.js";

const DAY_MS = 86_400_000;

const AGENTS: { id: string; name: string; ceiling: Level; callers: string[] }[] = [
  { id: "sales", name: "Sales Assistant", ceiling: "CONFIDENTIAL", callers: ["analyst"] },
  { id: "analyst", name: "Data Analyst", ceiling: "CONFIDENTIAL", callers: ["sales"] },
  { id: "forecaster", name: "Forecaster", ceiling: "CONFIDENTIAL", callers: ["analyst"] },
  { id: "charts", name: "Chart Maker", ceiling: "CONFIDENTIAL", callers: ["forecaster"] },
  { id: "publisher", name: "Blog Publisher", ceiling: "PUBLIC", callers: ["sales"] },
];

/** Gives the guard a policy, and five agents signed with a new owner key. */
export async function setUp(guard: Guard): Promise<void> {
  const { privateKey } = generateKeyPairSync("ed25519");
  guard.configure({
    owners: { owner: [publicKey(privateKey)] },
    tools: { crm_query: { integration: "crm", action: "read", accepts: "CONFIDENTIAL", returns: "CONFIDENTIAL" } },
    channels: { chat: { level: "RESTRICTED" }, blog: { level: "PUBLIC" } },
  });
  for (const { id, name, ceiling, callers } of AGENTS) {
    const certificate = {
      agent_id: id,
      agent_name: name,
      created_at: new Date(Date.now() - DAY_MS).toISOString(),
      expires_at: new Date(Date.now() + 90 * DAY_MS).toISOString(),
      owner: { type: "user", id: "owner" },
      capabilities: { integrations: ["crm"], actions: ["read"], max_classification: ceiling },
      delegation: { can_invoke_agents: true, can_be_invoked_by: callers, max_delegation_depth: 2 },
    };
    guard.register(await signCertificate(certificate, privateKey));
  }
}
