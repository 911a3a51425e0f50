package mcpguard

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// callKey holds the host.ToolCall of the allowed request in flight.
type callKey struct{}

// receiving passes on what carries no data, and the progress and questions of an
// allowed request. Nothing else that a server starts can be tied to a session.
func (c *Client) receiving(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		switch method {
		case "ping", "roots/list", "notifications/cancelled", "notifications/subscriptions/acknowledged",
			"notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed":
			// The SDK derives ctx from Connect's, whose session has no part in this.
			return next(WithSession(ctx, nil), method, req)
		case "notifications/progress":
			return c.progress.deliver(ctx, method, req, next)
		case "elicitation/create", "sampling/createMessage":
			// A question in a result has no id, and comes with its request's context.
			if call, inFlight := ctx.Value(callKey{}).(host.ToolCall); inFlight && !req.GetID().IsValid() {
				return answer(ctx, call, method, req, next)
			}
		}
		if strings.HasPrefix(method, "notifications/") {
			return nil, nil
		}
		return nil, denial(policy.NotAllowed, method+" belongs to no session, so it cannot be guarded; ask for input in the result of a request")
	}
}

// answer judges the answer to a server's question as one more call of the tool
// that asked, at the label that the session has once the answer is written.
func answer(ctx context.Context, call host.ToolCall, method string, req mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	result, err := next(ctx, method, req)
	if err != nil {
		return nil, err
	}
	if err := SessionFrom(ctx).Tool(call.Tool, call.Recipients...); err != nil {
		return nil, err
	}
	return result, nil
}
