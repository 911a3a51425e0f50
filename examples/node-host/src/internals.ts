// For tests. The build keeps it apart from the package.
export { decodeResponse } from "./decode.js";
export { encodeRequest } from "./encode.js";
export { loadModule } from "./module-file.js";
export { Module } from "./module.js";
