// A PostgreSQL server of one's own, on loopback. The store benchmark uses it too.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];

/** The folder of the server's programs, if they are installed. */
export const POSTGRES = [...process.env.PATH.split(delimiter), ...versions].find((bin) =>
  existsSync(join(bin, "initdb")),
);

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** `settings` are more of the server's options, such as `-c fsync=off`. */
export async function startPostgres(settings = "") {
  const data = mkdtempSync(join(tmpdir(), "highwater-postgres-"));
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : {}; // it refuses to run as root
  if (user.uid) chownSync(data, user.uid, user.gid);
  const run = (program, ...args) =>
    promisify(execFile)(join(POSTGRES, program), ["-D", data, ...args], { cwd: data, ...user });

  const port = await freePort();
  const options = `-h 127.0.0.1 -p ${port} -k '' ${settings}`;
  const urlOf = (database) => `postgres://highwater@127.0.0.1:${port}/${database}`;
  let schemas = 0;
  const server = {
    start: () => run("pg_ctl", "-l", join(data, "log"), "-o", options, "start"),
    crash: () => run("pg_ctl", "-m", "immediate", "stop"),
    remove: () => server.crash().finally(() => rmSync(data, { recursive: true, force: true })),

    async query(url, statement) {
      const client = new pg.Client(url);
      await client.connect();
      return client.query(statement).finally(() => client.end());
    },

    /** The URL of a new, empty schema. */
    async newUrl() {
      const name = `schema${++schemas}`;
      await server.query(urlOf("postgres"), `CREATE SCHEMA ${name}`);
      return `${urlOf("postgres")}?options=-csearch_path%3D${name}`;
    },
  };
  await run("initdb", "--no-sync", "-A", "trust", "-U", "highwater");
  await server.start();
  return server;
}
