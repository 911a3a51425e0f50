import type { Catalog } from "./catalog.js";
import type { Engine } from "./engine.js";
import type { HostKey } from "./remote.js";

/** What a guard and all its sessions share. */
export interface Context {
  readonly engine: Engine;
  readonly catalog: Catalog;
  readonly hostKey: HostKey | undefined;
  readonly warn: (message: string) => void;
}
