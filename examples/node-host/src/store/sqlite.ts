import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import type Sqlite from "better-sqlite3";

import { importOptional } from "../optional.js";
import { createSchema, type Database, type Row } from "./sql.js";

const BUSY_MS = 5000;
const RETRY_MS = 10;

/** Opens `labels.db` in the directory, making both if need be. Several processes may share it. */
export async function openSqlite(directory: string): Promise<Database> {
  if (directory === "") throw new Error("the path is empty");
  const { default: Driver } = await importOptional<{ default: typeof Sqlite }>("better-sqlite3", "stateDir");
  const path = join(directory, "labels.db");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  // SQLite would make the file readable by all. Closing one that is in use would drop this process's locks on it.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  const database = new Driver(path, { timeout: BUSY_MS });
  try {
    await useWal(database);
    database.pragma("synchronous = FULL");
    const tables = database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'highwater_schema'");
    database.transaction(() => tables.get() ?? database.exec(createSchema("BLOB"))).immediate();
  } catch (error) {
    database.close();
    throw error;
  }

  const prepared = new Map<string, Sqlite.Statement<[object], Row>>();
  return {
    synchronous: true,
    query(text, values) {
      let statement = prepared.get(text);
      if (!statement) prepared.set(text, (statement = database.prepare<[object], Row>(text)));
      const named = Object.fromEntries(values.map((value, index) => [index + 1, value]));
      if (statement.reader) return statement.all(named);
      statement.run(named);
      return [];
    },
    close: () => void database.close(),
  };
}

/** When two processes change a new file's journal mode at once, SQLite fails one without waiting. */
async function useWal(database: Sqlite.Database): Promise<void> {
  for (const deadline = performance.now() + BUSY_MS; ; await sleep(RETRY_MS)) {
    try {
      database.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      if ((error as { code?: string }).code !== "SQLITE_BUSY" || performance.now() > deadline) throw error;
    }
  }
}
