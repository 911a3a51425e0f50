// Apps that are bundled, and so leave the package's files behind.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";

import { build } from "esbuild";

import { certificate, NOW, POLICY, REPOSITORY, scratch, writeFiles } from "./helpers.js";

const PACKAGE = join(REPOSITORY, "examples/node-host");
const A = await certificate("a");
const STORY = `
  const root = guard.open("a", { user: "user", conversation: "c1" });
  root.tool("crm_query");
  try {
    root.output("blog", [], { message: "Figures" });
  } catch (error) {
    console.log(error.code);
  }`;

const bundle = (contents, settings) => build({ stdin: { contents, resolveDir: PACKAGE }, bundle: true, ...settings });

for (const [format, file] of Object.entries({ esm: "app.mjs", cjs: "app.cjs" })) {
  test(`esbuild makes one ${format} file that runs under Node`, async (t) => {
    const cwd = writeFiles(scratch(t), { "project/policy.json": POLICY, "project/agents/a.json": A });
    const app = `
      import { Guard } from "highwater";
      Guard.load("project", { clock: () => ${NOW}, auditDir: "log", onWarning() {} }).then((guard) => { ${STORY} });`;
    const { warnings } = await bundle(app, { platform: "node", format, minify: true, outfile: join(cwd, file) });
    assert.deepEqual(warnings, []);
    assert.equal(execFileSync(process.execPath, [file], { cwd, encoding: "utf8" }), "write_down\n");
  });
}

test("workerd runs a guard on a precompiled module", async (t) => {
  const cwd = writeFiles(scratch(t), {
    "config.capnp": `
      using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (services = [(name = "main", worker = (
        modules = [(name = "worker.js", esModule = embed "worker.js"), (name = "highwater.wasm", wasm = embed "highwater.wasm")],
        compatibilityDate = "2025-01-01",
      ))]);`,
  });
  const app = `
    import { Guard } from "highwater";
    import module from "highwater/highwater.wasm";
    export default {
      async test() {
        const guard = await Guard.create({ module, clock: () => ${NOW} });
        guard.configure(${JSON.stringify(POLICY)});
        guard.register(${JSON.stringify(A)});
        ${STORY}
      },
    };`;
  await bundle(app, {
    format: "esm",
    platform: "neutral",
    conditions: ["workerd"],
    loader: { ".wasm": "copy" },
    assetNames: "[name]",
    outfile: join(cwd, "worker.js"),
  });
  const workerd = join(PACKAGE, "node_modules/.bin/workerd");
  assert.match(
    execFileSync(workerd, ["test", "config.capnp"], { cwd, encoding: "utf8", stdio: "pipe" }),
    /^write_down$/m,
  );
});
