import { describe } from "../errors.js";
import { openPostgres } from "./postgres.js";
import { checkSchema, type Database, SqlStore } from "./sql.js";
import { openSqlite } from "./sqlite.js";
import type { Store } from "./store.js";

export const postgresStore = (url: string, clock: () => number): Promise<Store> =>
  checked("the store", openPostgres(url), clock); // the URL may hold a password

export const embeddedStore = (directory: string, clock: () => number): Promise<Store> =>
  checked(`state directory ${directory}`, openSqlite(directory), clock);

async function checked(name: string, opening: Promise<Database>, clock: () => number): Promise<Store> {
  let database;
  try {
    database = await opening;
    await checkSchema(database);
    return new SqlStore(database, clock);
  } catch (cause) {
    await database?.close();
    throw new Error(`${name}: ${describe(cause)}`, { cause });
  }
}
