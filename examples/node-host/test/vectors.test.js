import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { decodeResponse, encodeRequest, loadModule, Module } from "../dist/internals.js";
import { REPOSITORY } from "./helpers.js";

const VECTORS = join(REPOSITORY, "tests/vectors");
const names = readdirSync(VECTORS).filter((name) => name.endsWith(".json"));
assert.ok(names.length > 0);

for (const name of names) {
  test(`vector ${name}`, async () => {
    const module = new Module(await loadModule());
    const { steps } = JSON.parse(readFileSync(join(VECTORS, name), "utf8"));
    for (const [index, { request, expect }] of steps.entries()) {
      const response = decodeResponse(module.call(encodeRequest(request)));
      const found = Object.fromEntries(Object.keys(expect).map((field) => [field, response[field]]));
      assert.deepEqual(found, expect, `step ${index + 1}: ${JSON.stringify(response)}`);
    }
  });
}
