package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/a2aguard"
	"highwater.example/highwater/policy"
)

type story struct {
	sales   *host.Session
	analyst *a2aguard.Client
	// last is the latest request to the analyst, envelope and all.
	last      *http.Request
	surprises error
}

func play(ctx context.Context, guard *host.Guard, analystURL string) error {
	card, err := agentcard.DefaultResolver.Resolve(ctx, analystURL)
	if err != nil {
		return err
	}
	s := &story{}
	if s.analyst, err = a2aguard.NewClient(ctx, "analyst", card, a2aclient.WithJSONRPCTransport(&http.Client{Transport: s})); err != nil {
		return err
	}
	if s.sales, err = guard.Open(host.Conversation{Agent: "sales", User: "alice", ID: "quarterly-review"}); err != nil {
		return err
	}

	fmt.Println("\nAn allowed call: Go → Python → Go, to another agent")
	s.ask(ctx, "Ask pricing", policy.OK, policy.Public)

	fmt.Println("\n1. A CONFIDENTIAL caller's remote callee is denied a PUBLIC channel")
	if err := s.sales.Tool("crm_query"); err != nil {
		return err
	}
	fmt.Println("   sales reads the CRM, and is", s.sales.Taint())
	s.ask(ctx, "Post the win rates to the blog", policy.WriteDown, policy.Confidential)

	fmt.Println("\n2. A remote RESTRICTED read taints the caller")
	s.ask(ctx, "Read the payroll", policy.OK, policy.Restricted)

	fmt.Println("\n3. Go → Python → Go, back to the first agent, is a cycle")
	s.ask(ctx, "Ask sales", policy.Cycle, policy.Restricted)

	fmt.Println("\n4. A replayed envelope is refused")
	refusal, err := s.replay(ctx)
	if err != nil {
		return err
	}
	fmt.Println("   the last request is sent again, byte for byte\n   analyst's host:", refusal)
	s.expect(refusal, "highwater: "+string(policy.EnvelopeReplayed))

	_, err = s.sales.Close()
	return errors.Join(s.surprises, err, s.analyst.Destroy())
}

// ask gives the analyst a task. Its answer starts with the code that its guard gave.
func (s *story) ask(ctx context.Context, task string, code policy.Code, taint policy.Level) {
	request := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(task))}
	result, err := s.analyst.SendMessage(ctx, s.sales, request)
	message, ok := result.(*a2a.Message)
	if !ok || len(message.Parts) == 0 {
		s.surprises = errors.Join(s.surprises, fmt.Errorf("%q got no message", task), err)
		return
	}
	answer := message.Parts[0].Text()
	fmt.Printf("   sales → analyst: %s\n   analyst: %s\n   sales is now %s\n", task, answer, s.sales.Taint())
	said, _, _ := strings.Cut(answer, ":")
	s.expect(said, string(code))
	s.expect(s.sales.Taint().String(), taint.String())
}

func (s *story) expect(got, want string) {
	if got != want {
		s.surprises = errors.Join(s.surprises, fmt.Errorf("surprise: got %q, expected %q", got, want))
	}
}

// RoundTrip keeps each request, as anyone on the path could.
func (s *story) RoundTrip(request *http.Request) (*http.Response, error) {
	s.last = request
	return http.DefaultTransport.RoundTrip(request)
}

// replay sends the last request again, and returns the text of the error that it gets.
func (s *story) replay(ctx context.Context) (_ string, err error) {
	if s.last == nil {
		return "", errors.Join(s.surprises, errors.New("no request was sent"))
	}
	request := s.last.Clone(ctx)
	if request.Body, err = request.GetBody(); err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	var answer struct{ Error struct{ Message string } }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Error.Message, errors.Join(err, response.Body.Close())
}
