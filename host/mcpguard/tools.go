package mcpguard

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// classifyTool returns a copy of p whose arguments are the JSON of the very
// values that were judged. Raw arguments could give "to" twice, and the server
// read the other one.
func (c *Client) classifyTool(p *mcp.CallToolParams) (host.ToolCall, *mcp.CallToolParams, error) {
	arguments, text, err := normalize(p.Arguments)
	if err != nil {
		return host.ToolCall{}, nil, denial(policy.BadRequest, "a tool's arguments must be a JSON object: "+err.Error())
	}
	judged := *p
	judged.Arguments, judged.Meta = text, maps.Clone(p.Meta)
	call, err := c.withRecipients(c.policyTool(p.Name), arguments)
	return call, &judged, err
}

func normalize(value any) (arguments map[string]any, text json.RawMessage, err error) {
	if text, err = json.Marshal(value); err != nil {
		return nil, nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&arguments); err != nil {
		return nil, nil, err
	}
	if arguments == nil {
		arguments = map[string]any{}
	}
	text, err = json.Marshal(arguments)
	return arguments, text, err
}

// Call is one tool call of a model's turn.
type Call struct {
	Server *Server
	Params *mcp.CallToolParams
}

// Outcome is what [mcp.ClientSession.CallTool] returns.
type Outcome struct {
	Result *mcp.CallToolResult
	Err    error
}

// CallTools judges all the tool calls of one model turn together, so that their
// order does not matter, and runs those allowed at once. It returns an outcome
// for each, in order. Call it before any delegation of the same turn.
func CallTools(ctx context.Context, calls ...Call) []Outcome {
	outcomes, session := make([]Outcome, len(calls)), SessionFrom(ctx)
	var batch []host.ToolCall
	var places []int
	judged := make([]*mcp.CallToolParams, len(calls))
	for i, c := range calls {
		call, params, err := c.classify(session)
		if err != nil {
			outcomes[i].Result = deniedResult(err)
			continue
		}
		batch, places, judged[i] = append(batch, call), append(places, i), params
	}
	if len(batch) == 0 {
		return outcomes
	}

	var running sync.WaitGroup
	for n, verdict := range session.Batch(batch...) {
		i := places[n]
		if verdict != nil {
			outcomes[i].Result = deniedResult(verdict)
			continue
		}
		granted := context.WithValue(ctx, grantKey{}, &grant{session: session, tool: batch[n].Tool, arguments: rawArguments(judged[i])})
		running.Go(func() { outcomes[i].Result, outcomes[i].Err = calls[i].Server.CallTool(granted, judged[i]) })
	}
	running.Wait()
	return outcomes
}

func (c Call) classify(session *host.Session) (host.ToolCall, *mcp.CallToolParams, error) {
	switch {
	case session == nil:
		return host.ToolCall{}, nil, errNoSession()
	case c.Server == nil || c.Server.client == nil || c.Params == nil:
		return host.ToolCall{}, nil, denial(policy.BadRequest, "a call needs its params, and a server from Client.Connect")
	}
	return c.Server.client.classifyTool(c.Params)
}

type grantKey struct{}

// grant carries a batch's allow to the middleware. It is good once, and only
// for the call that was judged: one that other middleware alters is judged anew.
type grant struct {
	session   *host.Session
	tool      string
	arguments string
	spent     atomic.Bool
}

func (g *grant) spend(session *host.Session, call host.ToolCall, params mcp.Params) bool {
	p, ok := params.(*mcp.CallToolParams)
	return ok && session == g.session && call.Tool == g.tool && rawArguments(p) == g.arguments && g.spent.CompareAndSwap(false, true)
}

func rawArguments(judged *mcp.CallToolParams) string {
	return string(judged.Arguments.(json.RawMessage))
}
