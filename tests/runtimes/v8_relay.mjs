// Answers length-prefixed requests on stdin with the Node host's instance.
import { Buffer } from "node:buffer";
import { readFile } from "node:fs/promises";
import { stdin, stdout } from "node:process";
import { buffer } from "node:stream/consumers";

import { Module } from "../../examples/node-host/dist/internals.js";

const instance = new Module(await WebAssembly.compile(await readFile("../../host/highwater.wasm")));

function write(message) {
  const frame = Buffer.alloc(4 + message.length);
  frame.writeUInt32LE(message.length);
  frame.set(message, 4);
  stdout.write(frame);
}

const requests = await buffer(stdin);
for (let at = 0; at < requests.length; ) {
  const end = at + 4 + requests.readUInt32LE(at);
  write(instance.call(requests.subarray(at + 4, end)));
  at = end;
}
write(instance.snapshot());
