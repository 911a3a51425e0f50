// The store on the tables that the hosts of every language share (docs/deployment.md).
import { randomBytes } from "node:crypto";

import type { Label } from "../label.js";
import { Level } from "../level.js";
import type { Awaitable, Store, StoredConversation } from "./store.js";

const SCHEMA_VERSION = 1;
const SWEEP_MS = 60_000;
const COLUMNS = "id, owner, generation, version, label, updated_at";

export type Row = Record<string, unknown>;

/** A database. A statement names its values `$1`, `$2` and so on. */
export interface Database {
  readonly synchronous: boolean;
  query(statement: string, values: unknown[]): Awaitable<Row[]>;
  close(): Awaitable<void>;
}

/** The statements that make the tables. `bytes` is the database's type for a byte string. */
export const createSchema = (bytes: string): string => `
  CREATE TABLE highwater_schema (version integer NOT NULL);
  CREATE TABLE highwater_conversations (id ${bytes} PRIMARY KEY, owner ${bytes} NOT NULL,
    generation bigint NOT NULL, version bigint NOT NULL, label text NOT NULL, updated_at bigint NOT NULL);
  CREATE TABLE highwater_claims (id text PRIMARY KEY, until bigint);
  CREATE INDEX highwater_claims_until ON highwater_claims (until);
  INSERT INTO highwater_schema (version) VALUES (${SCHEMA_VERSION});`;

/** Throws unless this release knows the tables. */
export async function checkSchema(database: Database): Promise<void> {
  const [row] = await database.query("SELECT version FROM highwater_schema", []);
  if (row?.version !== SCHEMA_VERSION) {
    throw new Error(`its schema has version ${row?.version}, but this release knows only version ${SCHEMA_VERSION}`);
  }
}

export class SqlStore implements Store {
  readonly synchronous: boolean;
  readonly #database: Database;
  readonly #clock: () => number;
  #sweptAt = -Infinity;

  constructor(database: Database, clock: () => number) {
    this.synchronous = database.synchronous;
    this.#database = database;
    this.#clock = () => Math.floor(clock());
  }

  load(conversation: string): Awaitable<StoredConversation | undefined> {
    return this.#row(`SELECT ${COLUMNS} FROM highwater_conversations WHERE id = $1`, [Buffer.from(conversation)]);
  }

  join(...args: Parameters<Store["join"]>): Awaitable<StoredConversation | undefined> {
    const [conversation, user, seen, label, joiner] = args;
    const id = Buffer.from(conversation);
    if (!seen) {
      return this.#row(
        `INSERT INTO highwater_conversations (${COLUMNS}) VALUES ($1, $2, $3, 1, $4, $5)
          ON CONFLICT DO NOTHING RETURNING ${COLUMNS}`,
        [id, Buffer.from(user), newGeneration(), JSON.stringify(label), this.#clock()],
      );
    }
    const swapped = this.#row(
      `UPDATE highwater_conversations SET label = $1, updated_at = $2, version = version + 1
        WHERE id = $3 AND generation = $4 AND version = $5 RETURNING ${COLUMNS}`,
      [JSON.stringify(joiner(seen.label, label)), this.#clock(), id, seen.generation, seen.version],
    );
    const again = (row: StoredConversation | undefined) =>
      row?.generation === seen.generation ? this.join(conversation, user, row, label, joiner) : undefined;
    return then(swapped, (written) => written ?? then(this.load(conversation), again)); // another worker wrote first
  }

  reset({ conversation, generation, version }: StoredConversation): Awaitable<StoredConversation | undefined> {
    const label = JSON.stringify({ level: Level.PUBLIC });
    return this.#row(
      `UPDATE highwater_conversations SET label = $1, updated_at = $2, generation = $3, version = version + 1
        WHERE id = $4 AND generation = $5 AND version = $6 RETURNING ${COLUMNS}`,
      [label, this.#clock(), newGeneration(), Buffer.from(conversation), generation, version],
    );
  }

  claim(id: string, until?: number): Awaitable<boolean> {
    const insert = "INSERT INTO highwater_claims (id, until) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id";
    // Only an envelope that was just accepted shows that this clock is about right.
    const swept = until === undefined ? undefined : this.#sweep();
    const inserted = then(swept, () => this.#database.query(insert, [id, until ?? null]));
    return then(inserted, (rows) => rows.length > 0);
  }

  list(): Awaitable<StoredConversation[]> {
    const rows = this.#database.query(`SELECT ${COLUMNS} FROM highwater_conversations ORDER BY id`, []);
    return then(rows, (found) => found.map(readRow));
  }

  /** It names the version, since a statement that timed out may yet run. */
  forget(conversation: string): Awaitable<void> {
    const id = Buffer.from(conversation);
    const found = this.#database.query("SELECT generation, version FROM highwater_conversations WHERE id = $1", [id]);
    return then(found, ([row]) => {
      if (!row) return undefined;
      const statement = "DELETE FROM highwater_conversations WHERE id = $1 AND generation = $2 AND version = $3";
      return then(this.#database.query(statement, [id, row.generation, row.version]), () => this.forget(conversation));
    });
  }

  close(): Awaitable<void> {
    return this.#database.close();
  }

  #row(statement: string, values: unknown[]): Awaitable<StoredConversation | undefined> {
    return then(this.#database.query(statement, values), ([row]) => row && readRow(row));
  }

  /** Drops claims a while after they expire, since another worker's clock may be behind. */
  #sweep(): Awaitable<unknown> {
    const now = this.#clock();
    if (Math.abs(now - this.#sweptAt) < SWEEP_MS) return undefined;
    this.#sweptAt = now;
    return this.#database.query("DELETE FROM highwater_claims WHERE until < $1", [now - SWEEP_MS]);
  }
}

/** Goes on at once with a plain value, and later with a promise. */
function then<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

function newGeneration(): number {
  return Number(randomBytes(8).readBigUInt64BE() >> 11n);
}

function readRow(row: Row): StoredConversation {
  const label = JSON.parse(String(row.label)) as Label | null;
  if (typeof label?.level !== "string") throw new Error("a stored label has no level");
  return {
    conversation: String(row.id),
    user: String(row.owner),
    label,
    generation: Number(row.generation),
    version: Number(row.version),
    updatedAt: Number(row.updated_at),
  };
}
