import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { test } from "node:test";

import { build } from "esbuild";
import { chromium } from "playwright-core";

import { certificate, NOW, POLICY, REPOSITORY, skipWithout } from "./helpers.js";

const PACKAGE = join(REPOSITORY, "examples/node-host");
const onPath = (name) => process.env.PATH.split(delimiter).map((directory) => join(directory, name));
const executablePath =
  process.env.CHROMIUM ?? ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath).find(existsSync);
const skip = skipWithout(executablePath, "there is no chromium on PATH or in CHROMIUM");

/** Runs in the page. */
async function story({ policy, certificates, now }) {
  const { Guard } = await import("/app.js");
  const guard = await Guard.create({ clock: () => now });
  guard.configure(policy);
  for (const each of certificates) guard.register(each);
  const root = guard.open("a", { user: "user", conversation: "c1" });
  await root.delegate("b", "Größe 😀", (callee) => callee.tool("crm_query"));
  const codeOf = (step) =>
    Promise.resolve()
      .then(step)
      .then(
        () => "ok",
        (error) => error.code ?? error.message,
      );
  return {
    taint: root.taint,
    chat: await codeOf(() => root.output("chat")),
    blog: await codeOf(() => root.output("blog")),
    afterReset: await codeOf(() => root.reset("user").output("blog")),
    tampered: await codeOf(() => Guard.create({ module: "/tampered.wasm" })),
  };
}

test("the core runs in Chromium", { skip }, async (t) => {
  assert.ok(executablePath, "install chromium, or set CHROMIUM to its path");
  const stdin = { contents: 'export * from "highwater"', resolveDir: PACKAGE };
  const { outputFiles } = await build({ stdin, bundle: true, platform: "browser", format: "esm", write: false });
  const wasm = readFileSync(join(PACKAGE, "dist/highwater.wasm"));
  const files = {
    "/app.js": ["text/javascript", outputFiles[0].contents],
    "/highwater.wasm": ["application/wasm", wasm],
    "/tampered.wasm": ["application/wasm", Buffer.concat([wasm, Buffer.from([0, 2, 1, 0x78])])],
  };
  const server = createServer((request, response) => {
    const [type, body] = files[request.url] ?? ["text/html", "<!doctype html>"];
    response.writeHead(200, { "content-type": type }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());

  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);

  const certificates = [await certificate("a"), await certificate("b", { callers: ["a"] })];
  const { tampered, ...seen } = await page.evaluate(story, { policy: POLICY, certificates, now: NOW });
  assert.deepEqual(seen, { taint: "CONFIDENTIAL", chat: "ok", blog: "write_down", afterReset: "ok" });
  assert.match(tampered, /but the pin is/);
});
