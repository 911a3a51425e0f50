import type { Policy } from "./documents.js";
import type { Level } from "./level.js";

// Through upper case, so that "ſ" matches "s" as it does in Go's JSON decoder.
const fold = (name: string): string => name.toUpperCase().toLowerCase();

/** The names that the module has accepted, for adapters to look up. No verdict comes from here. */
export class Catalog {
  readonly agents = new Set<string>();
  channels = new Set<string>();
  tools = new Map<string, { returns: Level; recipientArgs: Set<string> }>();

  setPolicy(policy: Policy): void {
    this.channels = new Set(entries(policy.channels).map(([name]) => name));
    this.tools = new Map();
    for (const [name, { returns, recipient_args }] of entries(policy.tools)) {
      this.tools.set(name, { returns, recipientArgs: new Set(recipient_args?.map(fold)) });
    }
  }

  recipients(tool: string, args: unknown): string[] {
    const names = this.tools.get(tool)?.recipientArgs;
    if (!names?.size || args === null || args === undefined) return [];
    if (typeof args !== "object" || Array.isArray(args)) return [JSON.stringify(args)];
    return Object.entries(args)
      .flatMap(([name, value]: [string, unknown]) => (names.has(fold(name)) ? value : []))
      .filter((item) => item !== null && item !== undefined && item !== "")
      .map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
  }
}

/** The entries that are sent to the module: an undefined one is not. */
function entries<T>(section: Record<string, T> | undefined): [string, T][] {
  return Object.entries(section ?? {}).filter(([, value]) => value !== undefined);
}
