// The entry point for browsers and edge runtimes. Nothing that it imports may use Node.
import { compilePinned } from "./compile.js";
import { Context } from "./context.js";
import { GuardCore } from "./core.js";
import { Machine } from "./machine.js";
import { checkOptions, type CoreOptions } from "./options.js";
import { PIN } from "./pin.js";
import { largeSha256, sha256 } from "./sha256.js";

export * from "./common.js";

export interface GuardOptions extends CoreOptions {
  /**
   * Where to fetch the module; the default is `highwater.wasm` beside this script. Or the module
   * itself, compiled, for a runtime such as workerd that compiles nothing while it runs.
   */
  module?: string | URL | WebAssembly.Module;
}

/** A guard without files: no project folder, audit log, store or calls between hosts. */
export class Guard extends GuardCore {
  /** A guard with no policy and no agents, which denies everything until it is given them. */
  static async create(options: GuardOptions = {}): Promise<Guard> {
    checkOptions(options, { module: ["string", "object"] });
    return new Guard(new Context({ machine: new Machine(await loadModule(options)), sha256 }, options));
  }
}

async function loadModule({ module, moduleSha256 }: GuardOptions): Promise<WebAssembly.Module> {
  if (module instanceof WebAssembly.Module) {
    if (moduleSha256 !== undefined) throw new TypeError("moduleSha256 cannot be checked against a compiled module");
    return module;
  }
  const response = await fetch(module ?? new URL("./highwater.wasm", import.meta.url));
  if (!response.ok) throw new Error(`${response.url}: the module could not be fetched (status ${response.status})`);
  const bytes = await response.arrayBuffer();
  return compilePinned(bytes, await largeSha256(bytes), moduleSha256 ?? PIN);
}
