package traffic

import (
	"fmt"
	"slices"
	"strings"

	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/tests/internal/drive"
)

// remote starts or answers a call between hosts. The guard plays both.
func (g *Generator) remote(s session) drive.Request {
	if i := slices.IndexFunc(g.live, func(s session) bool { return s.stub != 0 }); i >= 0 && g.oneIn(2) {
		s = g.live[i]
	}
	if s.stub != 0 && !g.oneIn(4) || g.oneIn(20) {
		return drive.Request{Op: "answer", Session: s.handle, Key: drive.HostKey, Digest: drive.Digest("part"), Final: g.oneIn(2)}
	}
	return drive.Request{
		Op: "send", Session: s.handle, Agent: g.agent(), Task: pick(g, tasks...),
		Key: drive.HostKey, ID: fmt.Sprintf("%032x", g.random.Uint64()), Digest: drive.Digest("task"),
	}
}

// sawRemote plans the delivery of an envelope or a receipt, and at times that of a faulty copy.
func (g *Generator) sawRemote(r drive.Request, got drive.Response) {
	if got.Sign == "" || r.Op == "parse" {
		return
	}
	token := drive.Seal(got.Sign)
	next := drive.Request{Op: "receive", Session: g.stubs[r.Envelope], Digest: drive.Digest("part"), Receipt: token, Final: r.Final}
	switch r.Op {
	case "send":
		g.stubs[token] = got.Session
		next = drive.Request{Op: "accept", Agent: r.Agent, Key: drive.HostKey, Digest: r.Digest, Envelope: token, Taint: g.ownTaint(), Durable: g.oneIn(2)}
	case "answer":
		if i := slices.IndexFunc(g.live, func(s session) bool { return s.handle == r.Session }); i >= 0 {
			next.Session = g.live[i].stub
		}
	}
	if next.Op == "receive" && next.Session == 0 {
		next.Session = g.session().handle
	}
	deliveries := []drive.Request{next}
	if g.oneIn(3) {
		deliveries = slices.Insert(deliveries, g.random.IntN(2), g.spoil(next))
	}
	for _, delivery := range deliveries {
		g.planned = append(g.planned, func() drive.Request { return delivery })
	}
}

func (g *Generator) spoil(r drive.Request) drive.Request {
	token := &r.Receipt
	if r.Op == "accept" {
		token = &r.Envelope
	}
	switch n := g.random.IntN(8); {
	case n == 0:
		*token = ""
	case n == 1:
		*token = (*token)[1:]
	case n == 2:
		*token, _, _ = strings.Cut(*token, ".")
	case n == 3:
		r.Digest = drive.Digest("other")
	case n == 4:
		r.Now = pick[int64](g, -40_000, 100_000) // Next adds the time
	case n == 5 && r.Op == "accept":
		r.Key = fixture.PublicKey("another host")
	case n == 5:
		r.Session = g.session().handle
	}
	return r
}
