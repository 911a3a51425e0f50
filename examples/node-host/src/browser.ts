// The entry point for browsers. Nothing that it imports may use Node.
import { compilePinned } from "./compile.js";
import { GuardCore } from "./core.js";
import { Engine } from "./engine.js";
import { Machine } from "./machine.js";
import { checkOptions, type CoreOptions } from "./options.js";
import { PIN } from "./pin.js";

export * from "./common.js";

export interface GuardOptions extends CoreOptions {
  /** Where to fetch the module. The default is `highwater.wasm` beside this script. */
  module?: string | URL;
}

/** A guard without files: no project folder, audit log or calls between hosts. */
export class Guard extends GuardCore {
  /** A guard with no policy and no agents, which denies everything until it is given them. */
  static async create(options: GuardOptions = {}): Promise<Guard> {
    checkOptions(options, { module: ["string", "object"] });
    const response = await fetch(options.module ?? new URL("./highwater.wasm", import.meta.url));
    if (!response.ok) throw new Error(`${response.url}: the module could not be fetched (status ${response.status})`);
    const compiled = await compilePinned(await response.arrayBuffer(), options.moduleSha256 ?? PIN);
    return new Guard(new Engine(new Machine(compiled), { clock: options.clock, explain: options.explain }), options);
  }
}
