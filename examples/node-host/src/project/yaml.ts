// The build replaces this file with one that holds these exports' code. Loading the library's
// seventy files one by one would be the slowest step of a guard's start.
export { isMap, isScalar, isSeq, LineCounter, type ParsedNode, parseDocument, visit } from "yaml";
