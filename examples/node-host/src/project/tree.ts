// What the readers of YAML and JSON share.

/** A file's contents with every scalar but null as text. The module gives them their types. */
export type Document = string | null | Document[] | Table;
export type Table = { [key: string]: Document };

export function faultAt(text: string, offset: number, message: string): Error {
  return new Error(`line ${text.slice(0, offset).split("\n").length}: ${message}`);
}

/** Throws unless `key`, which stands at `offset`, may be added to the table. */
export function checkKey(table: Table, key: string, text: string, offset: number): void {
  if (Object.hasOwn(table, key)) throw faultAt(text, offset, `the key ${JSON.stringify(key)} is repeated`);
  if (key === "__proto__") throw faultAt(text, offset, "the key __proto__ is not allowed");
}
