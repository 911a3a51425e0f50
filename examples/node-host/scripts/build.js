// Builds dist/: the code, its types, and the repository's one module. `--no-types` skips the slow part.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { buildSync } from "esbuild";

/** Their code goes into the package. Loading a hundred small files would be the slowest step of a start. */
const BUNDLED = ["@msgpack/msgpack", "@noble/hashes", "yaml"];

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const manifest = JSON.parse(readFileSync(at("package.json"), "utf8"));

const wasm = readFileSync(at("../../host/highwater.wasm"));
const [pin] = readFileSync(at("../../host/highwater.wasm.sha256"), "utf8").split(/\s/);
if (createHash("sha256").update(wasm).digest("hex") !== pin) {
  throw new Error("host/highwater.wasm does not match host/highwater.wasm.sha256; run ./build.sh");
}

rmSync(at("dist"), { recursive: true, force: true });
const entries = [...Object.values(manifest.exports), manifest.imports["#packaged"]].flatMap(
  (entry) => entry.default ?? [],
);
const sources = [...entries, ...Object.values(manifest.bin)].map((path) => path.replace(/dist(.*)\.js$/, "src$1.ts"));
const settings = {
  absWorkingDir: at("."),
  outdir: "dist",
  bundle: true,
  format: "esm",
  platform: "neutral",
  mainFields: ["module", "main"],
  target: "node20",
  external: ["node:*", "#packaged", ...Object.keys(manifest.peerDependencies)],
  define: { MODULE_SHA256: JSON.stringify(pin) },
};
buildSync({ ...settings, entryPoints: sources, splitting: true });
buildSync({ ...settings, entryPoints: ["src/internals.ts"] });
chmodSync(at("dist/demo/main.js"), 0o755);

writeFileSync(at("dist/highwater.wasm"), wasm);
writeFileSync(
  at("dist/packaged-inline.js"),
  `import { gunzipSync } from "node:zlib";
export const packagedBytes = () => gunzipSync(Buffer.from("${gzipSync(wasm).toString("base64")}", "base64"));\n`,
);

copyFileSync(at("../../LICENSE"), at("dist/LICENSE"));
const licenceOf = (name) => {
  const file = readdirSync(at(`node_modules/${name}`)).find((each) => each.startsWith("LICENSE"));
  return `This package contains code of ${name}:\n\n${readFileSync(at(`node_modules/${name}/${file}`), "utf8")}`;
};
writeFileSync(at("dist/NOTICE"), BUNDLED.map(licenceOf).join("\n"));

if (!process.argv.includes("--no-types")) {
  const tsc = spawnSync(process.execPath, [at("node_modules/typescript/bin/tsc"), "-p", at(".")], { stdio: "inherit" });
  process.exitCode = tsc.status ?? 1;
}
