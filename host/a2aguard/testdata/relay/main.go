// Command relay is the Go peer of the Python package's A2A tests. It serves the
// agent "b", which passes each message on to "c" and each answer back.
//
//	relay PROJECT HOST_KEY_SEED_HEX URL_OF_C
package main

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/a2aguard"
)

// relay stands in for the SDK's handler, so that events pass with their ids.
type relay struct {
	a2asrv.RequestHandler
	next *a2aguard.Client
	// tasks holds each task that SendMessage returned, with the context id of "b".
	tasks *sync.Map
}

func (r relay) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	ours := request.Message.ContextID
	request.Message.ContextID = ""
	result, err := r.next.SendMessage(ctx, a2aguard.Session(ctx), request)
	if task, ok := result.(*a2a.Task); ok {
		r.tasks.Store(task.ID, &a2a.Task{ID: task.ID, ContextID: ours, Status: task.Status})
	}
	return result, err
}

func (r relay) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	if session := a2aguard.Session(ctx); session != nil {
		return r.next.GetTask(ctx, session, request)
	}
	if task, ok := r.tasks.Load(request.ID); ok { // the guard is looking for its context
		return task.(*a2a.Task), nil
	}
	return nil, a2a.ErrTaskNotFound
}

func (r relay) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return r.next.CancelTask(ctx, a2aguard.Session(ctx), request)
}

func (r relay) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return r.next.SubscribeToTask(ctx, a2aguard.Session(ctx), request)
}

func (r relay) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	request.Message.ContextID = ""
	return r.next.SendStreamingMessage(ctx, a2aguard.Session(ctx), request)
}

func main() {
	ctx := context.Background()
	guard := must(host.Load(os.Args[1], host.WithHostKey(ed25519.NewKeyFromSeed(must(hex.DecodeString(os.Args[2]))))))
	card := must(agentcard.DefaultResolver.Resolve(ctx, os.Args[3]))
	handler := a2aguard.NewHandler(guard, "b", relay{next: must(a2aguard.NewClient(ctx, "c", card)), tasks: &sync.Map{}})
	routes := http.NewServeMux()
	routes.Handle("/rpc", a2asrv.NewJSONRPCHandler(handler))
	routes.Handle("/", a2asrv.NewRESTHandler(handler))
	fmt.Println(httptest.NewServer(routes).URL)
	_, _ = os.Stdin.Read(make([]byte, 1)) // until the test closes it
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
