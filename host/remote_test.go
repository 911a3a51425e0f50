package host

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

func TestACallBetweenTwoGuards(t *testing.T) {
	root := openAs(t, testGuard(t, WithHostKey(fixture.Key("a"))), "a")
	there := testGuard(t, WithHostKey(fixture.Key("b")))
	allowed(t, root.Tool("crm"))
	out, err := root.Send("b", "label", []byte("task"))
	allowed(t, err)

	arrival := Arrival{Agent: "b", Envelope: out.Envelope, Payload: []byte("task")}
	in, err := there.Accept(t.Context(), arrival)
	allowed(t, err)
	_, err = there.Accept(t.Context(), arrival)
	if denialOf(t, err, policy.EnvelopeReplayed).Receipt == "" {
		t.Error("the refusal has no receipt")
	}
	denied(t, in.Session.Output("blog"), policy.WriteDown)
	first, err := in.AnswerPart([]byte("one"))
	allowed(t, err)
	allowed(t, in.Session.Tool("payroll"))
	last, err := in.Answer([]byte("two"))
	allowed(t, err)
	allowed(t, in.Close())

	_, err = out.ReceivePart([]byte("altered"), first)
	denied(t, err, policy.ReceiptInvalid)
	if final, err := out.ReceivePart([]byte("one"), first); final || err != nil {
		t.Fatal(final, err)
	}
	hasTaint(t, root, policy.Confidential)
	allowed(t, out.Receive([]byte("two"), last))
	hasTaint(t, root, policy.Restricted)
	allowed(t, out.Close())
}

func TestAcceptWaitsOutAFastClock(t *testing.T) {
	now := fixture.Now
	there := testGuard(t, WithHostKey(fixture.Key("b")), WithClock(func() time.Time { return now }), WithObserver(func(d Decision) {
		if d.Code == policy.EnvelopeEarly {
			now = now.Add(5 * time.Millisecond)
		}
	}))
	fast := WithClock(func() time.Time { return fixture.Now.Add(5 * time.Millisecond) })
	out, err := openAs(t, testGuard(t, WithHostKey(fixture.Key("a")), fast), "a").Send("b", "", nil)
	allowed(t, err)
	_, err = there.Accept(t.Context(), Arrival{Agent: "b", Envelope: out.Envelope})
	allowed(t, err)
}

func TestRemoteCallsNeedAHostKey(t *testing.T) {
	g := testGuard(t)
	_, err := openAs(t, g, "a").Send("b", "", nil)
	denied(t, err, policy.BadRequest)
	_, err = g.Accept(t.Context(), Arrival{Agent: "b"})
	denied(t, err, policy.BadRequest)
}

func TestObserveOnlyStillProtectsAnotherHostsData(t *testing.T) {
	root := openAs(t, testGuard(t, WithHostKey(fixture.Key("a"))), "a")
	there := testGuard(t, WithHostKey(fixture.Key("b")), WithObserveOnly(slog.New(slog.DiscardHandler)))
	allowed(t, root.Tool("crm"))
	out, err := root.Send("b", "", nil)
	allowed(t, err)
	in, err := there.Accept(t.Context(), Arrival{Agent: "b", Envelope: out.Envelope})
	allowed(t, err)
	denied(t, in.Session.Output("blog"), policy.WriteDown)
	_, err = in.Session.Invoke("c", "")
	denied(t, err, policy.Ceiling)
	allowed(t, there.Register(fixture.Agent("d", policy.Restricted)))
	callee, err := in.Session.Invoke("d", "")
	allowed(t, err)
	denied(t, callee.Output("blog"), policy.WriteDown)
}

func TestAStateDirectoryRecoversFromAFastClock(t *testing.T) {
	dir, project := t.TempDir(), testProject(t)
	p := fixture.Policy()
	p.Remote = map[string]policy.Remote{"a": {Hosts: []string{fixture.PublicKey("a")}}}
	writeDocument(t, project, "policy.json", p)
	fast, err := Load(project, WithStateDir(dir), WithClock(func() time.Time { return fixture.Now.Add(24 * time.Hour) }))
	allowed(t, err)
	allowed(t, fast.Close())

	out, err := openAs(t, testGuard(t, WithHostKey(fixture.Key("a"))), "a").Send("b", "", nil)
	allowed(t, err)
	g, arrival := reopened(t, dir, WithHostKey(fixture.Key("b"))), Arrival{Agent: "b", Envelope: out.Envelope}
	_, err = g.Accept(t.Context(), arrival)
	if reason := denialOf(t, err, policy.EnvelopeReplayed).Reason; !strings.Contains(reason, "clock was fast") {
		t.Error("the cause is not named:", reason)
	}
	allowed(t, g.Load(project))
	_, err = g.Accept(t.Context(), arrival)
	allowed(t, err)

	g = reopened(t, copyOf(t, dir), WithHostKey(fixture.Key("b")))
	allowed(t, g.Load(project))
	_, err = g.Accept(t.Context(), arrival)
	denied(t, err, policy.EnvelopeReplayed)
}
