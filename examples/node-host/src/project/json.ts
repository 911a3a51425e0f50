import { describe } from "../errors.js";
import { checkKey, type Document, faultAt, type Table } from "./tree.js";

const MAX_NESTING = 32;

/** Goes token by token, because JSON.parse hides a repeated key and a number's spelling. */
export function readJson(text: string): Document {
  if (text.trim() === "") return null;
  try {
    JSON.parse(text);
  } catch (error) {
    const [, position] = /at position (\d+)/.exec(describe(error)) ?? [];
    const message = `not JSON: ${describe(error)}`;
    throw position ? faultAt(text, Number(position), message) : new Error(message);
  }

  const tokens = text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}]+/g);
  const next = (): RegExpExecArray => tokens.next().value!;
  const read = ({ 0: token, index }: RegExpExecArray, depth: number): Document => {
    if (depth > MAX_NESTING) throw faultAt(text, index, `lists and maps are nested more than ${MAX_NESTING} deep`);
    if (token === "[") {
      const items = [];
      for (let item = next(); item[0] !== "]"; item = next()) items.push(read(item, depth + 1));
      return items;
    }
    if (token === "{") {
      const table: Table = {};
      for (let key = next(); key[0] !== "}"; key = next()) {
        const name = JSON.parse(key[0]) as string;
        checkKey(table, name, text, key.index);
        table[name] = read(next(), depth + 1);
      }
      return table;
    }
    return token === "null" || token.startsWith('"') ? (JSON.parse(token) as string | null) : token;
  };
  return read(next(), 0);
}
