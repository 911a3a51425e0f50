import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

/** Lets files grow by `room` bytes more, and then fails as a full disk does. Returns the function that frees it. */
export function fullDisk(t, room = 10) {
  const { writeSync, writeFileSync } = fs;
  const full = () => Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });
  fs.writeSync = (file, bytes, offset) => {
    if (room === 0) throw full();
    const written = writeSync(file, bytes, offset, Math.min(room, bytes.length - offset));
    room -= written;
    return written;
  };
  fs.writeFileSync = (path, _, options) => {
    writeFileSync(path, "", options);
    throw full();
  };
  const free = () => {
    Object.assign(fs, { writeSync, writeFileSync });
    syncBuiltinESMExports();
  };
  syncBuiltinESMExports();
  t.after(free);
  return free;
}
