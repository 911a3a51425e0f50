import assert from "node:assert/strict";
import { test } from "node:test";

import { play, SCENARIOS } from "./scenarios.js";

assert.ok(SCENARIOS.length > 0);

for (const scenario of SCENARIOS) {
  test(scenario.name, (t) => play(t, scenario));
  test(`${scenario.name}, awaited`, (t) => play(t, scenario, { awaited: true }));
}
