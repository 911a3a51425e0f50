// Policies, certificates and chain records, spelt as they are in files and in the audit log.
import type { Level } from "./level.js";

export interface Policy {
  owners?: Record<string, readonly string[]>;
  tools?: Record<
    string,
    {
      integration: string;
      action: string;
      accepts: Level;
      returns: Level;
      requires_recipients?: boolean;
      recipient_args?: readonly string[];
    }
  >;
  channels?: Record<string, { level: Level; integration?: string; requires_recipients?: boolean }>;
  recipients?: Record<string, Level>;
  limits?: { invocations?: number };
  remote?: Record<string, { hosts: readonly string[]; without_receipt?: "withhold" | "ceiling" }>;
}

export interface Certificate {
  agent_id: string;
  agent_name: string;
  created_at: string;
  expires_at: string;
  owner: { type: string; id: string; org_id?: string };
  capabilities: { integrations: readonly string[]; actions: readonly string[]; max_classification: Level };
  delegation: { can_invoke_agents: boolean; can_be_invoked_by: readonly string[]; max_delegation_depth: number };
  signature: string;
}

export interface ChainRecord {
  invocation_id: string;
  max_depth_allowed: number;
  /** Counts agents, so it is the depth that the next call would have. */
  current_depth: number;
  /** Root first. */
  chain: { agent_id: string; agent_name: string; invoked_at: string; taint_at_invocation: Level; task: string }[];
}

/** One check that the module made. `check` is the code that a failure gives. */
export interface Check {
  check: string;
  passed: boolean;
  subject?: string;
}
