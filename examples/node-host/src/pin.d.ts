/** The SHA-256 of the packaged module. The build writes it from host/highwater.wasm.sha256. */
export declare const PIN: string;
