package abi

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"highwater.example/highwater/policy"
)

func TestEveryWidthOfADecisionIsReadByTheLibrary(t *testing.T) {
	m := NewMachine()
	for _, handle := range []uint64{1, 127, 128, 255, 256, 65535, 65536, 1 << 24, 1<<32 - 1, 1 << 32, 1 << 53} {
		for i := range 4 * 4 * 2 {
			for _, depth := range []int{0, 1, 127, 128, 255} {
				d := &policy.Decision{Summary: policy.Summary{Session: handle, Depth: depth, Taint: policy.Level(1 + i&3), ConversationTaint: policy.Level(1 + i>>2&3), Changed: i>>4 == 1}}
				var want writer
				o := want.allow()
				o.level("taint", d.Taint)
				o.level("conversation_taint", d.ConversationTaint)
				o.flag("changed", d.Changed)
				o.someInteger("depth", uint64(depth))
				o.integer("session", handle)
				m.begin()
				m.out.decision(d)
				if _, ok := libraryRead(m.frame()[4:]); !ok || !bytes.Equal(m.frame()[4:], want.b) {
					t.Fatalf("%+v: got %q, want %q", d, m.frame()[4:], want.b)
				}
			}
		}
	}
}

func commonRequest(random *rand.Rand) []byte {
	text := func() string { return strings.Repeat("x", 1+random.IntN(1<<random.IntN(9))) }
	op := [][]string{{"tool", "tool"}, {"output", "channel"}, {"invoke", "agent"}, {"invoke", "agent", "task"}, {"complete"}, {"tool", "tool", "arguments"}}[random.IntN(6)]
	keys := append([]string{"op", "now", "session"}, op[1:]...)
	var w writer
	o := w.object()
	for _, key := range keys {
		switch key {
		case "op":
			o.text(key, op[0])
		case "now":
			o.integer(key, random.Uint64()>>(10+random.IntN(24)))
		case "session":
			o.integer(key, random.Uint64()>>(10+random.IntN(54)))
		default:
			o.text(key, text())
		}
	}
	o.flag("observe_only", random.IntN(2) == 0)
	o.flag("audit", random.IntN(2) == 0)
	return w.b
}

// Whatever the quick reader accepts, the general one reads alike: common
// requests, and the same with a byte changed, added or dropped.
func TestTheQuickReaderAgreesWithTheGeneralOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var quick policy.Request // used again, as the machine's is
	accepted := 0
	for range 200_000 {
		message := commonRequest(random)
		at, c := random.IntN(len(message)), byte(random.Uint32())
		switch random.IntN(5) {
		case 0:
			message[at] = c
		case 1:
			message[at] ^= 1 << (c & 7)
		case 2:
			message = append(message[:at:at], append([]byte{c}, message[at:]...)...)
		case 3:
			message = message[:at]
		}
		if !readQuickly(message, &quick) {
			continue
		}
		accepted++
		got := policy.Request{Op: quick.Op, Now: quick.Now, Session: quick.Session, Audit: quick.Audit, ObserveOnly: quick.ObserveOnly}
		switch quick.Op {
		case policy.OpTool:
			got.Tool, got.Arguments = quick.Tool, quick.Arguments
		case policy.OpOutput:
			got.Channel = quick.Channel
		case policy.OpInvoke:
			got.Agent, got.Task = quick.Agent, quick.Task
		}
		var general request
		if fault := general.decode(message); fault != nil || !reflect.DeepEqual(got, general.Request) {
			t.Fatalf("%q: read quickly as %+v, but in general as %+v, %v", message, got, general.Request, fault)
		}
	}
	if accepted < 20_000 {
		t.Fatalf("only %d requests were read quickly", accepted)
	}
}
