// Package a2aguard carries taint over A2A, on the official Go SDK.
//
// A server wraps its handler with [NewHandler] and lists [Extension] in its
// agent card; its executor works in [Session]. A caller uses [NewClient].
// docs/a2a.md specifies the binding.
package a2aguard

import (
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// uri names the extension, and is the metadata key of envelopes and receipts.
const uri = "urn:highwater:a2a:v1"

// Extension returns what a guarded agent lists in its card's capabilities.
func Extension() a2a.AgentExtension {
	return a2a.AgentExtension{URI: uri, Required: true, Description: "Calls carry a signed envelope, and answers a signed receipt."}
}

// takeToken removes an envelope or receipt from metadata. It returns "" for none.
func takeToken(metadata map[string]any) string {
	token, _ := metadata[uri].(string)
	delete(metadata, uri)
	return token
}

// label is the start of a message's text, for the chain record.
func label(message *a2a.Message) string {
	var texts []string
	for _, part := range message.Parts {
		if part != nil && part.Text() != "" {
			texts = append(texts, part.Text())
		}
	}
	return fmt.Sprintf("%.200s", strings.Join(texts, "\n"))
}

// endsCall reports whether no event of the same call can follow.
func endsCall(event a2a.Event) bool {
	var state a2a.TaskState
	switch e := event.(type) {
	case *a2a.Message:
		return true
	case *a2a.Task:
		state = e.Status.State
	case *a2a.TaskStatusUpdateEvent:
		state = e.Status.State
	}
	return state.Terminal() || state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}
