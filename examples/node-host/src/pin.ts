declare const MODULE_SHA256: string; // the build puts host/highwater.wasm.sha256 in its place

/** The SHA-256 of the packaged module. */
export const PIN = MODULE_SHA256;
