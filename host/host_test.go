package host

import (
	"errors"
	"testing"

	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

// testGuard holds agents a and b (RESTRICTED) and c (INTERNAL), each on a host of its own name.
func testGuard(t testing.TB, opts ...Option) *Guard {
	t.Helper()
	g, err := New(append([]Option{WithClock(fixture.Clock)}, opts...)...)
	allowed(t, err)
	t.Cleanup(func() { allowed(t, g.Close()) })
	p := fixture.Policy()
	p.Remote = map[string]policy.Remote{}
	for _, id := range []string{"a", "b", "c"} {
		p.Remote[id] = policy.Remote{Hosts: []string{fixture.PublicKey(id)}}
	}
	allowed(t, g.Configure(p))
	allowed(t, g.Register(fixture.Agent("a", policy.Restricted)))
	allowed(t, g.Register(fixture.Agent("b", policy.Restricted)))
	allowed(t, g.Register(fixture.Agent("c", policy.Internal)))
	return g
}

func openAs(t testing.TB, g *Guard, agent string) *Session {
	t.Helper()
	s, err := g.Open(Conversation{Agent: agent, User: "u", ID: "with " + agent})
	allowed(t, err)
	return s
}

func allowed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func denialOf(t testing.TB, err error, code policy.Code) *Denial {
	t.Helper()
	var denial *Denial
	if !errors.As(err, &denial) || !errors.Is(err, code) || denial.Reason == "" {
		t.Fatalf("got %v, want a denial with the code %s", err, code)
	}
	return denial
}

func hasTaint(t testing.TB, s *Session, want policy.Level) {
	t.Helper()
	if got := s.Taint(); got != want {
		t.Fatalf("%s has taint %s, want %s", s.Agent(), got, want)
	}
}

func denied(t testing.TB, err error, code policy.Code) {
	t.Helper()
	_ = denialOf(t, err, code)
}

// listed returns the ids of the guard's conversations.
func listed(t testing.TB, g *Guard) (ids []string) {
	t.Helper()
	all, err := g.Conversations(t.Context())
	allowed(t, err)
	for _, c := range all {
		ids = append(ids, c.ID)
	}
	return ids
}
