// Command a2a is the Go host of run.sh. It serves the agents "sales" and
// "pricing", and plays a conversation in which sales calls the Python analyst.
//
//	a2a DIR ANALYST_URL
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/a2aguard"
	"highwater.example/highwater/host/sign"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("run examples/a2a/run.sh")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(dir, analystURL string) (err error) {
	key, err := sign.ReadKey(filepath.Join(dir, "go.key"))
	if err != nil {
		return err
	}
	guard, err := host.Load(filepath.Join(dir, "project"), host.WithHostKey(key), host.WithStateDir(filepath.Join(dir, "go")))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guard.Close()) }()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String()
	routes := http.NewServeMux()
	serve(routes, guard, url, "sales", "How can I help?")
	serve(routes, guard, url, "pricing", "40 a seat")
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // if it fails, so does the story
	defer func() { err = errors.Join(err, server.Close()) }()

	// The analyst looks here for the agents that it calls.
	if err := os.WriteFile(filepath.Join(dir, "go.url"), []byte(url), 0o600); err != nil {
		return err
	}
	fmt.Printf("Go serves sales and pricing at %s\nPython serves analyst at %s\n", url, analystURL)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	return play(ctx, guard, analystURL)
}

// serve puts a guarded agent, which always gives the same answer, under /agent.
func serve(routes *http.ServeMux, guard *host.Guard, url, agent, answer string) {
	executor := a2asrv.AgentExecutorFunc(func(ctx context.Context, _ *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			chain, err := a2aguard.Session(ctx).Chain()
			text := fmt.Sprintf("%s, as agent %d of the chain, says %q", agent, len(chain.Chain), answer)
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)), err)
		}
	})
	card := &a2a.AgentCard{
		Name: agent, Description: "An agent of the Highwater example.", Version: "1",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url+"/"+agent, a2a.TransportProtocolJSONRPC)},
		Capabilities:        a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{a2aguard.Extension()}},
		DefaultInputModes:   []string{"text/plain"}, DefaultOutputModes: []string{"text/plain"},
		Skills: []a2a.AgentSkill{{ID: "answer", Name: "Answer", Description: "Answers a question.", Tags: []string{"example"}}},
	}
	routes.Handle("/"+agent, a2asrv.NewJSONRPCHandler(a2aguard.NewHandler(guard, agent, a2asrv.NewHandler(executor))))
	routes.Handle("/"+agent+a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
}
