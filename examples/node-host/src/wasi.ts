// As much of WASI as the Go runtime needs: a clock and hash seeds. No files, network or environment.

const SUCCESS = 0;
const EBADF = 8;
const MAX_RANDOM_BYTES = 65536; // of one getRandomValues call

/** The imports for one instance of `compiled`, whose memory `buffer` returns. */
export function wasiImports(compiled: WebAssembly.Module, buffer: () => ArrayBuffer): WebAssembly.Imports {
  const setUint32 = (address: number, value: number): number => {
    new DataView(buffer()).setUint32(address >>> 0, value, true);
    return SUCCESS;
  };
  const none = (count: number, size: number): number => setUint32(count, 0) | setUint32(size, 0);

  const calls: WebAssembly.ModuleImports = {
    args_sizes_get: none,
    environ_sizes_get: none,
    args_get: () => SUCCESS,
    environ_get: () => SUCCESS,
    sched_yield: () => SUCCESS,
    poll_oneoff: (_in: number, _out: number, _count: number, events: number) => setUint32(events, 0),
    clock_time_get(_clock: number, _precision: bigint, time: number) {
      // Go takes a zero for a broken clock.
      new DataView(buffer()).setBigUint64(time >>> 0, BigInt(Math.floor(performance.now() * 1e6) + 1), true);
      return SUCCESS;
    },
    random_get(address: number, length: number) {
      const bytes = new Uint8Array(buffer(), address >>> 0, length);
      for (let at = 0; at < length; at += MAX_RANDOM_BYTES) {
        crypto.getRandomValues(bytes.subarray(at, at + MAX_RANDOM_BYTES));
      }
      return SUCCESS;
    },
    // Go writes only when it crashes, so the first write ends the call as a trap.
    fd_write() {
      throw new WebAssembly.RuntimeError("the module's runtime crashed");
    },
    proc_exit(status: number) {
      throw new WebAssembly.RuntimeError(`the module exited with status ${status}`);
    },
  };
  // The rest of WASI works on descriptors, and there are none.
  for (const { name } of WebAssembly.Module.imports(compiled)) calls[name] ??= () => EBADF;
  return { wasi_snapshot_preview1: calls };
}
