// Decisions on PostgreSQL, beside a bare upsert of the same database. It starts its own server.
// After `npm ci && npm run build` in examples/node-host: node tests/bench/node/store.js [SECONDS]
import { createRequire } from "node:module";

import { makeGuard, openRoot } from "../../../examples/node-host/test/helpers.js";
import { startPostgres } from "../../../examples/node-host/test/postgres.js";

const pg = createRequire(new URL("../../../examples/node-host/", import.meta.url))("pg");
const ROUNDS = 5;
const roundMs = (Number(process.argv[2] ?? 2) * 1000) / ROUNDS;

let ids = 0;
let trips = 0;
const { query } = pg.Client.prototype;
pg.Client.prototype.query = function (...args) {
  trips++;
  return query.apply(this, args);
};

/** Each makes the step that one caller repeats. */
function lanesOf(guard, pool) {
  const open = () => openRoot(guard.async, "a", { conversation: `c${++ids}` });
  const text = "INSERT INTO bare VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET label = excluded.label";
  return {
    async "bare upsert"() {
      const id = `c${++ids}`;
      return () => pool.query({ name: "upsert", text, values: [id, '{"level":"INTERNAL"}'] });
    },
    async "a decision that changes no label"() {
      const root = await open();
      return () => root.async.output("chat");
    },
    async "a decision that raises the label"() {
      let root;
      const step = () => root.async.tool("crm_query");
      return Object.assign(step, { prepare: async () => (root = await open()) });
    },
  };
}

/** Adds one round of `callers` at once to `total`. What a step prepares is not counted. */
async function round(lane, callers, total) {
  const steps = await Promise.all(Array.from({ length: callers }, lane));
  for (const end = performance.now() + roundMs; performance.now() < end; total.steps += callers) {
    await Promise.all(steps.map((step) => step.prepare?.()));
    const [start, before] = [performance.now(), trips];
    await Promise.all(steps.map((step) => step()));
    total.ms += performance.now() - start;
    total.trips += trips - before;
  }
}

const server = await startPostgres();
try {
  const store = await server.newUrl();
  const [guard, pool] = [await makeGuard({ store }), new pg.Pool({ connectionString: store })];
  await pool.query("CREATE TABLE bare (id text PRIMARY KEY, label text NOT NULL)");
  console.log("| Node, PostgreSQL | callers | round trips | a second | beside the upsert |\n|---|---|---|---|---|");
  for (const callers of [1, 8]) {
    const totals = Object.entries(lanesOf(guard, pool)).map(([name, lane]) => ({
      name,
      lane,
      steps: 0,
      ms: 0,
      trips: 0,
    }));
    for (let i = 0; i < ROUNDS; i++) for (const total of totals) await round(total.lane, callers, total);
    const rateOf = ({ steps, ms }) => (steps / ms) * 1000;
    for (const total of totals) {
      const ratio = (rateOf(total) / rateOf(totals[0])).toFixed(2);
      console.log(
        `| ${total.name} | ${callers} | ${total.trips / total.steps} | ${rateOf(total).toFixed(0)} | ${ratio}× |`,
      );
    }
  }
  await Promise.all([guard.async.close(), pool.end()]);
} finally {
  await server.remove();
}
