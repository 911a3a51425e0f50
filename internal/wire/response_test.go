package wire

import (
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"highwater.example/highwater/policy"
)

func TestARememberedAllowKeepsItsOwnHandleAndTaint(t *testing.T) {
	type allow struct {
		Allow   bool   `msgpack:"allow"`
		Code    string `msgpack:"code"`
		Taint   string `msgpack:"taint"`
		Session any    `msgpack:"session"`
		Audit   any    `msgpack:"audit,omitempty"`
	}
	codec := NewCodec()
	for _, c := range []struct {
		sent any
		want uint64
	}{
		{1, 1}, {127, 127}, {200, 200}, {0xa7a7, 0xa7a7}, {1 << 20, 1 << 20}, {1 << 53, 1 << 53}, {uint8(2), 2},
		{0xa5_61_75_64_69_74, 0xa5_61_75_64_69_74}, // whose bytes spell the key audit
	} {
		for taint := policy.Public; taint <= policy.Restricted; taint++ {
			for _, audit := range []any{nil, map[string]int{"session": 9}, map[string]int{"audit": 9}} {
				message, err := msgpack.Marshal(allow{true, "ok", taint.String(), c.sent, audit})
				if err != nil {
					t.Fatal(err)
				}
				var got Response
				if err := codec.Decode(message, &got); err != nil || !got.Allow || got.Session != c.want || got.Taint != taint {
					t.Fatalf("%q: got %+v, %v", message, got, err)
				}
			}
		}
	}
	if len(codec.allows) != 8 {
		t.Fatalf("%d allows are remembered", len(codec.allows))
	}
}
