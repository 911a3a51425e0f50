package auditcmd

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

// call sends a call from a session to an agent of another guard.
func call(t *testing.T, from *host.Session, to *host.Guard, agent string) (*host.Outgoing, *host.Incoming) {
	out := must(from.Send(agent, "Ask "+agent, nil))
	return out, must(to.Accept(t.Context(), host.Arrival{Agent: agent, Envelope: out.Envelope}))
}

// twoHosts plays a story on east, and on west, whose clock is off by skew.
func twoHosts(t *testing.T, skew time.Duration, story func(east, west *host.Guard)) (eastDir, westDir string) {
	eastDir, westDir = filepath.Join(t.TempDir(), "east"), filepath.Join(t.TempDir(), "west")
	now := fixture.Now.Add(-time.Hour)
	start := func(dir string, skew time.Duration) *host.Guard {
		return logging(t, dir, host.WithHostKey(fixture.Key(filepath.Base(dir))), host.WithClock(func() time.Time { return now.Add(skew) }))
	}
	east, west := start(eastDir, 0), start(westDir, skew)
	now = fixture.Now
	story(east, west)
	check(east.Close())
	check(west.Close())
	return eastDir, westDir
}

// thereAndBack goes from a on east, through b on west, to c on east, which reads the payroll.
func thereAndBack(t *testing.T) func(east, west *host.Guard) {
	return func(east, west *host.Guard) {
		a := begin(east, "deal")
		check(a.Tool("crm"))
		toB, b := call(t, a, west, "b")
		_ = b.Session.Output("blog")
		toC, c := call(t, b.Session, east, "c")
		check(c.Session.Tool("payroll"))
		check(toC.Receive(nil, must(c.Answer(nil))))
		check(toB.Receive(nil, must(b.Answer(nil))))
		_ = a.Output("mail", "cfo@acme.example")
	}
}

func TestSeveralHostsShowOneChainWhateverTheirClocks(t *testing.T) {
	for _, skew := range []time.Duration{0, -20 * time.Second, 20 * time.Second} {
		east, west := twoHosts(t, skew, thereAndBack(t))
		for _, dirs := range [][]string{{east, west}, {west, east}} {
			equal(t, pick(query(t, append(dirs, "--conversation", "deal", "--user", "ann")...), "host", "chain", "op", "task"),
				"east [a] open Help Ann", "east [a] tool Help Ann", "east [a] send Ask b",
				"west [a b] accept Ask b", "west [a b] output Ask b", "west [a b] send Ask c",
				"east [a b c] accept Ask c", "east [a b c] tool Ask c", "east [a b c] answer Ask c",
				"west [a b c] receive Ask c", "west [a b] answer Ask b",
				"east [a b] receive Ask b", "east [a] output Help Ann")
			all := traces(t, dirs...)
			equal(t, pick(all[0], "host", "op", "agent"), "east tool a", "east send b", "west accept b")
			equal(t, pick(all[1], "host", "op", "agent"), "east tool c", "east answer c", "west receive b", "west answer b", "east receive a")

			page := draw(t, dirs...)
			equal(t, found(`<h2><bdi>(.*?)<`, page), "deal")
			contains(t, words(page), "a › b | output blog Blocked", "a › b › c | tool payroll | CONFIDENTIAL ↗ RESTRICTED")
		}
	}
}

func TestOneHostAloneSaysWhereTheReadIs(t *testing.T) {
	east, west := twoHosts(t, 0, thereAndBack(t))
	equal(t, pick(traces(t, west)[0], "what"), "b got the CONFIDENTIAL call from a, whose host's log has the read")
	equal(t, pick(traces(t, east)[0], "what"), "a got the RESTRICTED result from b, whose host's log has the read")
	contains(t, chart(draw(t, east, "--conversation", "deal"))[3], "a › b | receive to a", "a ↗ RESTRICTED")
	denial := query(t, west, "--denied")[0]
	equal(t, pick([]object{denial}, "conversation", "chain"), "remote:"+denial["envelope"].(string)+" [a b]")
	equal(t, pick(query(t, east, west, "--denied", "--conversation", denial["conversation"].(string)), "conversation"), "deal")
}

func TestWhyShowsTheOtherGuardsRefusal(t *testing.T) {
	east, west := twoHosts(t, 0, func(east, west *host.Guard) {
		check(west.Revoke("b"))
		out := must(begin(east, "deal").Send("b", "", nil))
		_, err := west.Accept(t.Context(), host.Arrival{Agent: "b", Envelope: out.Envelope})
		_ = out.Receive(nil, err.(*host.Denial).Receipt)
	})
	steps := pick(traces(t, east, west, "--code", "remote_denied")[0], "host", "what")
	contains(t, strings.Join(steps, "\n"), "west the guard of b's host answered cert_revoked")
}

func TestReplayOfCallsBetweenHosts(t *testing.T) {
	east, west := twoHosts(t, 0, thereAndBack(t))
	audit(t, 0, "replay", east)
	audit(t, 0, "replay", west)
	// The envelope comes out with another taint, and its receipt must still count.
	equal(t, pick(changes(t, east, returns("crm", policy.Internal)), "op", "replayed"), "tool INTERNAL")
	equal(t, pick(changes(t, west, func(p *policy.Policy) { p.Remote = nil }), "op", "replayed"), "accept unknown_host")
}
