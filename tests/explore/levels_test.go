package explore

import (
	"fmt"

	"highwater.example/highwater/internal/fixture"
	. "highwater.example/highwater/policy"
)

// The world of levels has four agents that call each other freely, and all four levels.
var (
	levelsWorld = world{levelsPolicy(), levelsMoves}
	levels      = []Level{Public, Internal, Confidential, Restricted}
)

// Tools, channels and recipients are named after their levels: tool "31" accepts level 3 and returns level 1.
func name(l Level) []byte { return []byte{'0' + byte(l)} }

func toolOf(accepts, returns Level) (Call, place) {
	return Call{Tool: append(name(accepts), name(returns)...)}, place{accepts: accepts, returns: data{level: returns}}
}

func levelsPolicy() *Policy {
	p := &Policy{Tools: map[string]Tool{}, Channels: map[string]Channel{}, Recipients: map[string]Level{}}
	for _, l := range levels {
		p.Channels[string(name(l))], p.Recipients[string(name(l))] = Channel{Level: l}, l
		for _, returns := range levels {
			p.Tools[fmt.Sprintf("%d%d", l, returns)] = Tool{Accepts: l, Returns: returns}
		}
	}
	return p
}

func callOf(accepts, returns Level) move {
	call, to := toolOf(accepts, returns)
	return ask(Request{Op: OpTool, Call: call}, to)
}

func batchOf(calls ...move) move {
	m := ask(Request{Op: OpBatch})
	for _, call := range calls {
		m.Calls, m.to = append(m.Calls, call.Call), append(m.to, call.to...)
	}
	return m
}

// levelsChoices is what any session can ask, but for messages.
var levelsChoices = func() []move {
	all := []move{
		ask(Request{Op: OpComplete}), ask(Request{Op: OpClose}), ask(Request{Op: OpReset, User: user}), ask(Request{Op: OpReset, User: []byte("b")}),
		callOf(Public, Restricted),
	}
	for _, l := range levels {
		for _, id := range agents {
			all = append(all, ask(Request{Op: OpInvoke, Agent: []byte(id), Taint: l}))
		}
		mail := callOf(Restricted, Public)
		mail.Recipients, mail.to[0].accepts = [][]byte{name(l)}, l
		all = append(all, mail, callOf(l, Public), callOf(Restricted, l),
			ask(Request{Op: OpObserve, Level: l}), ask(Request{Op: OpObserve, Level: l, Withhold: true}),
			ask(Request{Op: OpOutput, Channel: name(l)}, place{accepts: l}),
			ask(Request{Op: OpOutput, Channel: name(Restricted), Call: Call{Recipients: [][]byte{name(Restricted), name(l)}}}, place{accepts: l}),
			batchOf(callOf(Restricted, l), callOf(Public, Public)), batchOf(callOf(l, Public), callOf(Restricted, Confidential)))
	}
	return all
}()

func levelsMoves(t *tracker) (all []move) {
	if !t.renewed {
		all = append(all, ask(Request{Op: OpRegister, Certificate: renewal}))
		if !t.revoked {
			all = append(all, ask(Request{Op: OpRevoke, Agent: []byte("b"), Through: new(fixture.Now.AddDate(0, -5, 0).UnixMilli())}))
		}
	}
	for _, id := range agents {
		// Above the stored taint stands for history that another worker has added.
		for _, l := range levels[t.stored.level-1:] {
			all = append(all, ask(Request{Op: OpOpen, Agent: []byte(id), User: user, Conversation: user, Taint: l}))
		}
	}
	return t.withChoices(all, levelsChoices)
}
