import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

import type { GuardCore } from "../core.js";
import type { Engine } from "../engine.js";
import { allowed, Denied, naming } from "../errors.js";
import { readDocument } from "./document.js";
import { readRevocations } from "./revocations.js";

const EXTENSION = /\.(yaml|yml|json)$/i;

/** Gives a guard the files of a project folder (docs/hosts.md). `engine` is the guard's. */
export function loadProject(directory: string, guard: GuardCore, engine: Engine): void {
  const parse = <Kind extends "policy" | "certificate">(kind: Kind, path: string) => {
    const document = readDocument(path);
    if (document === null) throw new Error("the file is empty");
    return allowed(engine.ask({ op: "parse", [kind]: document }))[kind]!;
  };

  const policy = findOne(directory, "policy");
  if (!policy) throw new Error(`${directory}: there is no policy.yaml, policy.yml or policy.json`);
  naming(policy, () => guard.configure(parse("policy", policy)));

  const revocations = findOne(directory, "revocations");
  if (revocations) {
    naming(revocations, () => {
      for (const { agent, through } of readRevocations(readDocument(revocations))) guard.revoke(agent, { through });
    });
  }

  const agents = join(directory, "agents");
  for (const name of existsSync(agents) ? documentsIn(agents) : []) {
    const path = join(agents, name);
    naming(path, () => {
      try {
        guard.register(parse("certificate", path));
      } catch (error) {
        if (!(error instanceof Denied && error.code === "cert_revoked")) throw error;
      }
    });
  }
}

/** In the byte order that the other hosts use, without hidden files such as an editor's. */
function documentsIn(directory: string): string[] {
  return readdirSync(directory)
    .filter((name) => EXTENSION.test(name) && !name.startsWith("."))
    .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

function findOne(directory: string, stem: string): string | undefined {
  const names = documentsIn(directory).filter((name) => name.replace(EXTENSION, "").toLowerCase() === stem);
  if (names.length > 1) throw new Error(`${directory}: keep only one of ${names.join(", ")}`);
  return names[0] && join(directory, names[0]);
}
