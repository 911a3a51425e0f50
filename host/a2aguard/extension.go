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

// envelopeParam is the service parameter for the envelope of a request that has no message.
const envelopeParam = "highwater-envelope"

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

// statusOf returns the status in an event, or nil.
func statusOf(event a2a.Event) *a2a.TaskStatus {
	switch e := event.(type) {
	case *a2a.Task:
		return &e.Status
	case *a2a.TaskStatusUpdateEvent:
		return &e.Status
	}
	return nil
}

// isTerminal reports whether nothing can follow, in this call or any other.
func isTerminal(event a2a.Event) bool {
	_, isMessage := event.(*a2a.Message)
	status := statusOf(event)
	return isMessage || status != nil && status.State.Terminal()
}

// awaitsInput reports a task that waits for another message. One that awaits
// authorization may go on without.
func awaitsInput(event a2a.Event) bool {
	status := statusOf(event)
	return status != nil && status.State == a2a.TaskStateInputRequired
}

func isInterrupted(status *a2a.TaskStatus) bool {
	return status != nil && (status.State == a2a.TaskStateInputRequired || status.State == a2a.TaskStateAuthRequired)
}
