package host_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

// What a callee reads comes back to its caller, who then cannot publish.
func ExampleDelegate() {
	guard, err := host.New() // or host.Load("folder") for a policy and certificates in files
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = guard.Close() }()
	if err := errors.Join(
		guard.Configure(fixture.Policy()),
		guard.Register(fixture.Agent("a", policy.Confidential)),
		guard.Register(fixture.Agent("b", policy.Confidential)),
	); err != nil {
		log.Fatal(err)
	}

	a, err := guard.Open(host.Conversation{Agent: "a", User: "user_1", ID: "thread_1"})
	if err != nil {
		log.Fatal(err)
	}
	answer, err := host.Delegate(context.Background(), a, "b", "Work out win rates", func(_ context.Context, b *host.Session) (string, error) {
		if err := b.Tool("crm"); err != nil {
			return "", err
		}
		return "42%", nil
	})
	fmt.Println(answer, err, a.Taint())
	fmt.Println(errors.Is(a.Output("blog"), policy.WriteDown))
	// Output:
	// 42% <nil> CONFIDENTIAL
	// true
}
