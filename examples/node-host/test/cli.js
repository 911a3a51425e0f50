import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";

import { REPOSITORY, scratch } from "./helpers.js";

/** The `skip` option of a test that needs the highwater command. */
export const NEEDS_GO = spawnSync("go", ["version"]).error ? "Go is not installed" : false;

/** Builds the highwater command. The function that this returns runs it, and throws if it fails. */
export function buildCli(t) {
  const cli = join(scratch(t), "highwater");
  execFileSync("go", ["build", "-o", cli, "./cmd/highwater"], { cwd: REPOSITORY });
  return (...args) => {
    const { status, stdout, stderr } = spawnSync(cli, args, { encoding: "utf8" });
    if (status !== 0) throw new Error(`highwater ${args.join(" ")}: ${stdout}${stderr}`);
    return stdout;
  };
}
