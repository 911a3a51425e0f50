import { readFileSync, statSync } from "node:fs";

import { isMap, isScalar, isSeq, LineCounter, type ParsedNode, parseDocument, visit } from "./yaml.js";

const MAX_FILE_BYTES = 8 << 20;

/** A file's contents with every scalar but null as text. The module gives them their types. */
export type Document = string | null | Document[] | { [key: string]: Document };

/** Reads a YAML or JSON file. */
export function readDocument(path: string): Document {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error("not a file");
  if (stats.size > MAX_FILE_BYTES) throw new Error("the file is larger than the limit of 8 MiB");
  const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");

  // These end a line, and so a comment, in YAML 1.1 but not in 1.2 or most editors.
  const odd = /\.json$/i.test(path) ? null : /[\x85\u2028\u2029]/.exec(text);
  if (odd) {
    const line = text.slice(0, odd.index).split("\n").length;
    const code = odd[0].charCodeAt(0).toString(16).padStart(4, "0");
    throw new Error(`line ${line}: U+${code} is a line break to only some readers; remove it`);
  }

  const lineCounter = new LineCounter();
  const fault = (offset: number, message: string): Error =>
    new Error(`line ${lineCounter.linePos(offset).line}: ${message}`);
  // The library's own search for repeated keys takes quadratic time.
  const document = parseDocument(text, {
    schema: "failsafe",
    customTags: ["null"],
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  });
  // First, because an unquoted *@domain is also a syntax error, with a message that would not help.
  visit(document, {
    Alias(_, alias) {
      throw fault(alias.range?.[0] ?? 0, 'aliases are not allowed; put text that begins with "*" in quotes');
    },
  });
  const [error] = document.errors;
  if (error)
    throw fault(error.pos[0], error.code === "MULTIPLE_DOCS" ? "a second document is not allowed" : error.message);

  const convert = (node: ParsedNode | null): Document => {
    if (node === null) return null;
    if (isSeq(node)) return node.items.map(convert);
    if (!isMap(node)) return isScalar(node) && node.value !== null ? node.source : null;
    const fields = new Map<string, Document>();
    for (const { key, value } of node.items) {
      if (!isScalar(key)) throw fault(node.range[0], "a key must be text");
      if (fields.has(key.source)) throw fault(key.range[0], `the key ${JSON.stringify(key.source)} is repeated`);
      if (key.source === "__proto__") throw fault(key.range[0], "the key __proto__ is not allowed");
      fields.set(key.source, convert(value));
    }
    return Object.fromEntries(fields);
  };
  return convert(document.contents);
}
