// Command mcp guards a scripted model's use of a real MCP server, which it
// starts as a subprocess.
//
//	go run ./examples/mcp
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
)

// script is what a model would ask for, turn by turn.
var script = [][]struct{ tool, arguments string }{
	{{"crm_query", `{"query": "Globex"}`}, {"web_search", `{"query": "Globex"}`}},
	{{"web_search", `{"query": "Globex $2.4M deal"}`}, {"send_email", `{"to": ["tips@news.example"], "body": "Globex: $2.4M"}`}},
	{{"send_email", `{"to": ["cfo@acme.example"], "body": "Globex: $2.4M"}`}},
}

func main() {
	work := converse
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		work = serve
	}
	if err := work(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func converse(ctx context.Context) (err error) {
	guard, err := host.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()
	if err := setUp(guard); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}

	client, err := mcpguard.NewClient(guard, &mcp.Implementation{Name: "sales", Version: "1"}, &mcpguard.Options{
		Tools:     []string{"crm_query", "web_search", "send_email"},
		Resources: map[string]string{"wiki://pages/": "wiki_page"},
	})
	if err != nil {
		return err
	}
	server, err := client.Connect(ctx, &mcp.CommandTransport{Command: exec.Command(self, "serve")}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	session, err := guard.Open(host.Conversation{Agent: "sales", User: "user_456", ID: "chat-1"})
	if err != nil {
		return err
	}
	ctx = mcpguard.WithSession(ctx, session)

	if err := playTurns(ctx, server); err != nil {
		return err
	}
	fmt.Println("Resources")
	for _, uri := range []string{"wiki://pages/deals", "wiki://pages/../payroll"} {
		if page, err := server.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri}); err != nil {
			fmt.Printf("  %s\n    -> %v\n", uri, err)
		} else {
			fmt.Printf("  %s\n    -> %s\n", uri, page.Contents[0].Text)
		}
	}
	return nil
}

func playTurns(ctx context.Context, server *mcpguard.Server) error {
	for n, turn := range script {
		fmt.Printf("Turn %d, at taint %s\n", n+1, mcpguard.SessionFrom(ctx).Taint())
		calls := make([]mcpguard.Call, len(turn))
		for i, asked := range turn {
			calls[i] = mcpguard.Call{Server: server, Params: &mcp.CallToolParams{Name: asked.tool, Arguments: json.RawMessage(asked.arguments)}}
		}
		for i, outcome := range mcpguard.CallTools(ctx, calls...) {
			if outcome.Err != nil {
				return outcome.Err
			}
			// A denial is a result like any other, for the model to read.
			for _, content := range outcome.Result.Content {
				if text, ok := content.(*mcp.TextContent); ok {
					fmt.Printf("  %s %s\n    -> %s\n", turn[i].tool, turn[i].arguments, text.Text)
				}
			}
		}
	}
	return nil
}
