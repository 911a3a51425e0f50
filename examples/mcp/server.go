package main

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serve is an ordinary MCP server on standard input and output. It knows nothing of Highwater.
func serve(ctx context.Context) error {
	type query struct {
		Query string `json:"query"`
	}
	type email struct {
		To   []string `json:"to"`
		Body string   `json:"body"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "office", Version: "1"}, nil)
	addTool(server, "crm_query", func(q query) string { return q.Query + " is about to sign for $2.4M" })
	addTool(server, "web_search", func(q query) string { return "3 articles on " + q.Query })
	addTool(server, "send_email", func(e email) string { return "sent to " + strings.Join(e.To, ", ") })
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "wiki", URITemplate: "wiki://pages/{+page}"},
		func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: "Deals above $1M go to the CFO"}}}, nil
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}

func addTool[In any](server *mcp.Server, name string, work func(In) string) {
	mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: work(in)}}}, nil, nil
	})
}
