// Node has no file locks, and a file with a pid in it cannot tell a dead writer from one in another
// container. So a writer listens on a Unix socket in the directory: the kernel stops it answering
// when the process dies, however it dies. Each writer makes its own socket before it looks for
// others, so of two that start together at least one sees the other.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, closeSync, existsSync, openSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";

import { PRIVATE } from "./files.js";

const LOCK = /^lock-[0-9a-f]{12}$/;
const MAX_SOCKET_PATH_BYTES = 103; // Node would silently cut a longer one

/** The directory has a writer already. */
export class Taken extends Error {}

/** Becomes the directory's one writer, and returns the function that gives that up. */
export async function lock(directory: string): Promise<() => void> {
  const handle = openSync(directory, "r");
  const base = process.platform === "linux" ? `/proc/self/fd/${handle}` : directory;
  const own = `lock-${randomBytes(6).toString("hex")}`;
  const server = createServer((socket) => socket.destroy()).unref();
  const release = (): void => {
    server.close(); // which removes the socket
    closeSync(handle);
  };
  try {
    const path = join(base, own);
    if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) throw new Error("the path is too long to hold a lock");
    await once(server.listen({ path, exclusive: true }), "listening");
    server.on("error", () => {}); // failing to accept a rival's probe changes nothing
    for (const name of readdirSync(directory)) {
      if (name === own || !LOCK.test(name)) continue;
      if (await answers(join(base, name))) throw new Taken("another guard is writing to this directory");
      rmSync(join(directory, name), { force: true });
    }
    // A rival may have taken the socket for dead before it listened.
    if (!existsSync(path)) throw new Taken("another guard is starting in this directory");
    chmodSync(path, PRIVATE);
    return release;
  } catch (error) {
    release();
    throw error;
  }
}

async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code !== "ECONNREFUSED" && code !== "ENOENT";
  } finally {
    socket.destroy();
  }
}
