import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { REPOSITORY, scratch } from "./helpers.js";

const PACKAGE = join(REPOSITORY, "examples/node-host");

test("the packed package, installed outside the checkout", async (t) => {
  const app = scratch(t);
  const run = (command, ...args) => execFileSync(command, args, { cwd: app, encoding: "utf8", stdio: "pipe" });
  // Its prepack script would rebuild dist/ under the other tests.
  const [{ filename }] = JSON.parse(run("npm", "pack", "--ignore-scripts", "--json", PACKAGE));
  writeFileSync(join(app, "package.json"), '{"type": "module"}');
  run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", `./${filename}`);
  const demo = join(app, "node_modules/.bin/highwater-demo");

  await t.test("plays the story", () => {
    const output = run(demo, "--audit", "log");
    const codes = [...output.matchAll(/^DENY +(\w+)/gm)].map(([, code]) => code);
    assert.deepEqual(codes, ["cycle", "depth", "reset_forbidden", "write_down", "write_down", "ceiling"]);
    assert.match(output, /sales is now CONFIDENTIAL[^]*allow ok +the user resets[^]*sales is now PUBLIC/);
    assert.ok(readdirSync(join(app, "log")).includes("checkpoint.json"));
  });

  await t.test("names an unknown flag", () => {
    const { status, stderr } = spawnSync(demo, ["--adit"], { encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, /^highwater-demo: .*--adit/);
  });

  await t.test("brings no other package with it", () => {
    assert.deepEqual(
      readdirSync(join(app, "node_modules")).filter((name) => !name.startsWith(".")),
      ["highwater"],
    );
  });

  await t.test("has types that check", () => {
    const source = `
      import { Guard, type Level } from "highwater";
      const root = (await Guard.load("project")).open("a", { user: "u", conversation: "c" });
      export const taint: Level = await root.delegate("b", "task", async (callee) => callee.taint);
      // @ts-expect-error not a level
      root.observe("SECRET");`;
    writeFileSync(join(app, "app.ts"), source);
    const types = ["--types", "node", "--typeRoots", join(PACKAGE, "node_modules/@types")];
    const flags = ["--strict", "--noEmit", "--module", "nodenext", "--lib", "es2022", ...types];
    const { stdout, status } = spawnSync(join(PACKAGE, "node_modules/.bin/tsc"), [...flags, "app.ts"], {
      cwd: app,
      encoding: "utf8",
    });
    assert.deepEqual([stdout, status], ["", 0]);
  });
});
