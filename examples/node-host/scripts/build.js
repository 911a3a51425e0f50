// Compiles src/ into dist/, and adds the repository's one module with its pin.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { buildSync } from "esbuild";

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

if (process.argv.includes("--clean")) rmSync(at("dist"), { recursive: true, force: true });
const tsc = spawnSync(process.execPath, [at("node_modules/typescript/bin/tsc"), "-p", at(".")], { stdio: "inherit" });

buildSync({
  entryPoints: [at("src/project/yaml.ts")],
  outfile: at("dist/project/yaml.js"),
  absWorkingDir: at("."),
  bundle: true,
  format: "esm",
  banner: { js: `/*! Contains the yaml package.\n\n${readFileSync(at("node_modules/yaml/LICENSE"), "utf8")}*/` },
});

const wasm = readFileSync(at("../../host/highwater.wasm"));
const [pin] = readFileSync(at("../../host/highwater.wasm.sha256"), "utf8").split(/\s/);
if (createHash("sha256").update(wasm).digest("hex") !== pin) {
  throw new Error("host/highwater.wasm does not match host/highwater.wasm.sha256; run ./build.sh");
}
writeFileSync(at("dist/highwater.wasm"), wasm);
writeFileSync(at("dist/pin.js"), `export const PIN = "${pin}";\n`);
copyFileSync(at("../../LICENSE"), at("dist/LICENSE"));
chmodSync(at("dist/demo/main.js"), 0o755);
process.exitCode = tsc.status ?? 1;
