/**
 * Makes real traps in the modules that are instantiated during the test `t`. `next()` wrecks the
 * newest instance's memory, as a bug in the module might; `always()` wrecks every later one too.
 */
export function traps(t) {
  const { Instance } = WebAssembly;
  let newest;
  let doomed = false;
  const wreck = () => new Uint8Array(newest.memory.buffer).fill(0xff);
  WebAssembly.Instance = function (...args) {
    const { exports } = new Instance(...args);
    newest = exports;
    return { exports: { ...exports, _initialize: () => (exports._initialize(), doomed && wreck()) } };
  };
  t.after(() => (WebAssembly.Instance = Instance));
  return { next: wreck, always: () => ((doomed = true), wreck()) };
}
