package mcpguard

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// receiving passes on what carries no data, and progress on an allowed request.
// Nothing else that a server starts can be tied to a session.
func (c *Client) receiving(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		// The SDK derives ctx from Connect's, whose session has no part in this.
		ctx = WithSession(ctx, nil)
		switch method {
		case "ping", "roots/list", "notifications/cancelled", "notifications/subscriptions/acknowledged",
			"notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed":
			return next(ctx, method, req)
		case "notifications/progress":
			if params, ok := req.GetParams().(*mcp.ProgressNotificationParams); ok {
				if l, ok := c.listenerFor(params.ProgressToken); ok {
					params.ProgressToken = l.token
					return next(WithSession(ctx, l.session), method, req)
				}
			}
		}
		if strings.HasPrefix(method, "notifications/") {
			return nil, nil
		}
		return nil, denial(policy.NotAllowed, method+" belongs to no session, so it cannot be guarded; ask for input in the result of a request")
	}
}

// listener is an allowed request in flight that asked for progress.
type listener struct {
	session *host.Session
	token   any // the caller's own
}

const progressToken = "progressToken"

// followProgress gives a request a token of its own, as two conversations may
// choose the same one. Its progress is passed on until stop is called.
func (c *Client) followProgress(session *host.Session, params mcp.Params) (stop func()) {
	switch params.(type) {
	case *mcp.CallToolParams, *mcp.ReadResourceParams, *mcp.GetPromptParams: // copies, so ours to change
		if token := params.GetMeta()[progressToken]; token != nil {
			meta, sent := maps.Clone(params.GetMeta()), rand.Text()
			meta[progressToken] = sent
			params.SetMeta(meta)
			c.progress.Store(sent, listener{session, token})
			return func() { c.progress.Delete(sent) }
		}
	}
	return func() {}
}

func (c *Client) listenerFor(token any) (listener, bool) {
	sent, _ := token.(string)
	value, _ := c.progress.Load(sent)
	l, ok := value.(listener)
	return l, ok
}
