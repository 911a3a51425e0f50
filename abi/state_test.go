package abi_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"highwater.example/highwater/abi"
)

// Release 0.2.1 wrote this snapshot. Session 1 has read customer 42's order and vouched for
// them, 2 is its isolated callee, and 3 a callee narrowed to the tool "note".
func TestSnapshotVersion2(t *testing.T) {
	stored, m := must(os.ReadFile("testdata/state-v2.bin")), abi.NewMachine()
	if response := decode(m.Restore(stored)); response["code"] != "ok" || !bytes.HasPrefix(stored, []byte("highwater-state-v2\n")) {
		t.Fatal(response)
	}
	const order = "map[compartments:[customer:42] level:CONFIDENTIAL"
	for i, step := range []struct {
		message []byte
		want    string
	}{
		{encode("op", "tool", "session", 1, "tool", "email", "arguments", `{"to": "own@home.example"}`), "ok " + order + "]"},
		{encode("op", "tool", "session", 1, "tool", "order", "arguments", `{"id": 43}`), "compartment " + order + "]"},
		{encode("op", "output", "session", 2, "channel", "chat"), "not_allowed " + order + " untrusted:true]"},
		{encode("op", "tool", "session", 3, "tool", "search"), "capability " + order + "]"},
		{encode("op", "complete", "session", 2, "choice", "yes"), "ok " + order + "]"},
	} {
		response := decode(m.Call(step.message))
		if got := fmt.Sprint(response["code"], " ", response["label"]); got != step.want {
			t.Errorf("step %d: got %v, want %s", i+1, response, step.want)
		}
	}
}
