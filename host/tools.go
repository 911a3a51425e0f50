package host

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// ToolCall is one call of a model's turn.
type ToolCall struct {
	Tool       string
	Recipients []string
}

// Batch asks for all the tool calls of one model turn, and returns for each
// what [Session.Tool] would have if it had come first. The model wrote them all
// before it saw any result, so their order does not matter. Ask before any
// delegation of the same turn.
func (s *Session) Batch(calls ...ToolCall) []error {
	r := &wire.Request{Op: "batch", Calls: make([]wire.Call, len(calls))}
	for i, call := range calls {
		r.Calls[i] = wire.Call(call)
	}
	var response wire.Response
	s.decide(r, &response)

	verdicts := make([]error, len(calls))
	for i, call := range calls {
		denial := newDenial(&response)
		if len(response.Results) == len(calls) {
			if response.Results[i].Allow {
				continue
			}
			denial.Code, denial.Reason = response.Results[i].Code, response.Results[i].Reason
		}
		verdicts[i] = s.enforce(&wire.Request{Op: "tool", Tool: call.Tool}, denial)
	}
	return verdicts
}

// Recipients picks a tool call's recipients out of its arguments, by the
// policy's recipient_args. It denies a tool that the policy does not list.
func (g *Guard) Recipients(tool string, arguments map[string]any) ([]string, error) {
	response, err := g.query(&wire.Request{Op: "lookup", Tool: tool})
	if err != nil {
		return nil, err
	}
	var recipients []string
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		// Some tool servers match names in any letter case, as encoding/json does.
		if !slices.ContainsFunc(response.Tool.RecipientArgs, func(arg string) bool { return strings.EqualFold(arg, name) }) {
			continue
		}
		value, err := json.Marshal(arguments[name])
		if err != nil {
			return nil, hostDenial(policy.BadRequest, "an argument that names recipients is not JSON: "+err.Error())
		}
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil {
			items = []json.RawMessage{value}
		}
		for _, item := range items {
			var recipient string
			if json.Unmarshal(item, &recipient) != nil {
				recipient = string(item) // which no policy lists, so it is PUBLIC
			}
			if recipient != "" {
				recipients = append(recipients, recipient)
			}
		}
	}
	return recipients, nil
}
