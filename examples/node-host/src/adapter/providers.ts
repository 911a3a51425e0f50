// Binds each tool of the policy to whoever provides it.
import type { GuardCore } from "../core.js";
import { quoted } from "./refusal.js";

/** A server of tools. `address` tells apart two that have the same name. */
export interface Provider {
  name: string;
  address: string;
}

/** The provider of the app's own functions. */
export const APP: Provider = { name: "", address: "the app" };

/** An entry describes one tool, so it must not cover another's tool of that name. */
export class Providers {
  readonly #guard: GuardCore;
  readonly #offers = new Map<string, Map<string, Provider>>();

  constructor(guard: GuardCore) {
    this.#guard = guard;
  }

  /** The tool's name in the policy: `provider.tool` if that is listed. */
  entry(provider: Provider, tool: string): string {
    const qualified = `${provider.name}.${tool}`;
    return provider.name && this.#guard.hasTool(qualified) ? qualified : tool;
  }

  /**
   * Notes who offers a tool, and returns a problem if its entry may be another's. The app's own
   * function keeps an entry. Of two servers, neither does.
   */
  claim(provider: Provider, entry: string): string[] {
    const offers = this.#offers.get(entry) ?? new Map<string, Provider>();
    this.#offers.set(entry, offers.set(JSON.stringify([provider.name, provider.address]), provider));
    if (provider === APP || offers.size === 1 || !this.#guard.hasTool(entry)) return [];
    const names = [...offers.values()].map(({ name, address }) => (name ? quoted(name) : address)).join(" and ");
    return [
      `${names} each offer the tool ${quoted(entry)}: give each server a name of its own, and list its tool in the policy as server.tool`,
    ];
  }
}
