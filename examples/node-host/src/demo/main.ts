#!/usr/bin/env node
import { parseArgs } from "node:util";

import { describe } from "../errors.js";
import { Guard } from "../index.js";
import { setUp } from "./project.js";
import { play } from "./story.js";

const USAGE = `usage: highwater-demo [--audit DIR]

Plays an attempt to launder CRM data onto a public blog, and prints each decision.

  --audit DIR  write the decisions to an audit log in DIR`;

async function main(): Promise<void> {
  const { values } = parseArgs({ options: { audit: { type: "string" }, help: { type: "boolean", short: "h" } } });
  if (values.help) return console.log(USAGE);
  const guard = await Guard.create({ onWarning() {}, auditDir: values.audit });
  try {
    await setUp(guard);
    play(guard);
  } finally {
    guard.close();
  }
  if (values.audit) console.log(`\nThe audit log is in ${values.audit}. Check it with: highwater audit verify DIR`);
}

try {
  await main();
} catch (error) {
  console.error(`highwater-demo: ${describe(error)}`);
  process.exitCode = 1;
}
