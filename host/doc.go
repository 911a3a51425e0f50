// Package host guards AI agents that call other agents. It runs Highwater's
// policy module on wazero, and gets every verdict from it.
//
// Load a [Guard], open a [Session] for each conversation, and ask the session
// before each tool call, delegation and output. A nil error is the only allow.
// Any other is a [*Denial], and means: do not do it, do not show it.
//
// Everything here is safe for concurrent use. A decision cannot be interrupted.
// A context that is given only reaches observers and the store, for tracing.
package host
