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
	}
	codec := NewCodec()
	for _, c := range []struct {
		sent any
		want uint64
	}{{1, 1}, {127, 127}, {200, 200}, {0xa7a7, 0xa7a7}, {1 << 20, 1 << 20}, {1 << 53, 1 << 53}, {uint8(2), 2}} {
		for taint := policy.Public; taint <= policy.Restricted; taint++ {
			message, err := msgpack.Marshal(allow{true, "ok", taint.String(), c.sent})
			if err != nil {
				t.Fatal(err)
			}
			var got Response
			if err := codec.Decode(message, &got); err != nil || !got.Allow || got.Session != c.want || got.Taint != taint {
				t.Fatalf("%q: got %+v, %v", message, got, err)
			}
		}
	}
	if len(codec.allows) != 4 {
		t.Fatalf("%d allows are remembered", len(codec.allows))
	}
}
