// Signed agents and guards for tests, on a clock that stands still.
import assert from "node:assert/strict";
import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { Denied, Guard, publicKey, signCertificate } from "highwater";

export const REPOSITORY = fileURLToPath(new URL("../../..", import.meta.url));
export const NOW = Date.parse("2026-06-01T10:00:00Z");
export const newKey = () => generateKeyPairSync("ed25519").privateKey;
export const OWNER_KEY = newKey();

const reads = (integration, level) => ({ integration, action: "read", accepts: level, returns: level });

export const POLICY = {
  owners: { owner: [publicKey(OWNER_KEY)] },
  tools: {
    web_search: reads("web", "PUBLIC"),
    crm_query: reads("crm", "CONFIDENTIAL"),
    payroll: reads("hr", "RESTRICTED"),
    send_email: {
      integration: "email",
      action: "send_message",
      accepts: "CONFIDENTIAL",
      returns: "PUBLIC",
      requires_recipients: true,
      recipient_args: ["to", "cc"],
    },
  },
  channels: { chat: { level: "RESTRICTED" }, team: { level: "INTERNAL" }, blog: { level: "PUBLIC" } },
  recipients: { "cfo@acme.example": "RESTRICTED", "*@acme.example": "INTERNAL" },
};

export function unsigned(id, { ceiling = "RESTRICTED", callers = [], depth = 3, canInvoke = true } = {}) {
  return {
    agent_id: id,
    agent_name: `Agent ${id}`,
    created_at: "2026-01-15T00:00:00Z",
    expires_at: "2027-01-15T00:00:00Z",
    owner: { type: "user", id: "owner" },
    capabilities: {
      integrations: ["web", "crm", "hr", "email"],
      actions: ["read", "send_message"],
      max_classification: ceiling,
    },
    delegation: { can_invoke_agents: canInvoke, can_be_invoked_by: callers, max_delegation_depth: depth },
  };
}

export const certificate = (id, settings) => signCertificate(unsigned(id, settings), OWNER_KEY);

/**
 * A guard. `agents` maps ids to the settings of `unsigned`; by default each may call every other.
 * `policy` replaces sections of POLICY. The rest are the guard's options.
 */
export async function makeGuard({
  agents = { a: {}, b: {}, c: {}, low: { ceiling: "INTERNAL" } },
  policy,
  ...options
} = {}) {
  const guard = await Guard.create({ clock: () => NOW, onWarning() {}, ...options });
  guard.configure({ ...POLICY, ...policy });
  for (const [id, settings] of Object.entries(agents)) {
    guard.register(await certificate(id, { callers: Object.keys(agents), ...settings }));
  }
  return guard;
}

export const openRoot = (guard, agent = "a", options) =>
  guard.open(agent, { user: "user", conversation: "c1", ...options });

/** A check for assert.throws and assert.rejects. */
export const denial = (code) => (error) => {
  assert.ok(error instanceof Denied, error);
  assert.equal(error.code, code, error.message);
  return true;
};

/** Asserts that `step` is denied with `code`, and returns the denial. */
export function denied(code, step) {
  let caught;
  assert.throws(step, (error) => denial(code)((caught = error)));
  return caught;
}

/** A new directory that is removed when the test `t` ends. */
export function scratch(t) {
  const directory = mkdtempSync(join(tmpdir(), "highwater-"));
  t.after(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** The Ed25519 key with this seed, in hex. */
export function keyOf(seed) {
  const key = Buffer.from(`302e020100300506032b657004220420${seed}`, "hex");
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

/** Writes files, given by their paths beneath `directory`. Null leaves one out, and an object becomes JSON. */
export function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    if (content === null) continue;
    const plain = typeof content === "string" || content instanceof Uint8Array;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), plain ? content : JSON.stringify(content));
  }
  return directory;
}

/** The `skip` option of a test that needs a program. In CI none is skipped. */
export const skipWithout = (found, reason) => !found && !process.env.CI && reason;
