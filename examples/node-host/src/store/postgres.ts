import type pg from "pg";

import { importOptional } from "../optional.js";
import { createSchema, type Database } from "./sql.js";

const SCHEMA_LOCK = 7419283746; // the same in every language
const TIMEOUT_MS = 5000;

/** Connects to PostgreSQL, and makes the tables if they are not there. Lost connections are replaced. */
export async function openPostgres(url: string): Promise<Database> {
  if (!/^postgres(ql)?:\/\//i.test(url)) throw new Error("its URL must begin with postgres:// or postgresql://");
  const { default: driver } = await importOptional<{ default: typeof pg }>("pg", "store");
  const pool = new driver.Pool({
    connectionString: url,
    connectionTimeoutMillis: TIMEOUT_MS,
    query_timeout: TIMEOUT_MS,
    allowExitOnIdle: true,
  });
  pool.on("error", () => {}); // an idle connection broke, and the pool has dropped it
  try {
    await pool.query(`DO $$ BEGIN
      PERFORM pg_advisory_xact_lock(${SCHEMA_LOCK});
      IF NOT EXISTS (SELECT FROM pg_tables WHERE tablename = 'highwater_schema' AND schemaname = ANY (current_schemas(false)))
      THEN ${createSchema("bytea")} END IF;
    END $$`);
  } catch (error) {
    await pool.end();
    throw error;
  }

  const names = new Map<string, string>(); // a named statement is planned once for each connection
  return {
    synchronous: false,
    async query(text, values) {
      if (!names.has(text)) names.set(text, `highwater_${names.size}`);
      return (await pool.query({ name: names.get(text), text, values })).rows;
    },
    close: () => pool.end(),
  };
}
