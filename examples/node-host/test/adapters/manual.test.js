// Runs each whole Node example in the adapters' pages, on the starter project.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { buildCli, NEEDS_GO } from "../cli.js";
import { REPOSITORY, scratch, writeFiles } from "../helpers.js";

/** Each program that has its output after it, with the policy that was added above it. */
function examples(page) {
  const text = readFileSync(join(REPOSITORY, "docs", `${page}.md`), "utf8");
  const found = [];
  let [added, code] = ["", ""];
  for (const [, language, block] of text.matchAll(/^```(\w+)\n([^]*?)^```/gm)) {
    if (language === "sh") added = ""; // it makes a new project
    if (language === "yaml") added += block;
    if (language === "js") code = block;
    if (language === "console") found.push({ added, code, printed: block });
  }
  assert.notEqual(found.length, 0);
  return found;
}

const resolved = (code) => code.replace(/(?<= from ")[^"]+/g, (name) => import.meta.resolve(name));

test("an example prints what its page says", { skip: NEEDS_GO }, async (t) => {
  const highwater = buildCli(t);
  for (const page of ["vercel-ai", "openai-agents", "wrappers"]) {
    for (const [number, { added, code, printed }] of examples(page).entries()) {
      await t.test(`${page}-${number}`, (t) => {
        const cwd = writeFiles(scratch(t), { "app.mjs": resolved(code) });
        highwater("init", join(cwd, "project"));
        appendFileSync(join(cwd, "project/policy.yaml"), added);
        assert.equal(execFileSync(process.execPath, ["app.mjs"], { cwd, encoding: "utf8", stdio: "pipe" }), printed);
      });
    }
  }
});

for (const page of ["vercel-ai", "openai-agents"]) {
  test(`the guard takes at most five lines: ${page}`, () => {
    const ours = examples(page)[0].code.match(/^.*(highwater|guard).*$/gim);
    assert.ok(ours.length <= 5);
    for (const line of ours) assert.match(line, /\/\/ guard$/);
  });
}
