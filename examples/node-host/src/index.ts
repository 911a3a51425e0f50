export * from "./common.js";
export { Guard, type GuardOptions } from "./guard.js";
export { type PrivateKey, publicKey } from "./keys.js";
export type { IncomingCall, RemoteCall } from "./remote.js";
export { signCertificate } from "./sign.js";
export type { Store, StoredConversation } from "./store/store.js";
