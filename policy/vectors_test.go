package policy_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	. "highwater.example/highwater/policy"
)

var update = flag.Bool("update", false, "write tests/vectors/remote-*.json")

// TestRemoteVectors holds the signed bytes of a call still: hosts of different
// releases exchange them.
func TestRemoteVectors(t *testing.T) {
	c := newCall(t, Confidential)
	c.there.accept(EnvelopeMissing, "b", "")
	c.there.accept(EnvelopeMisaddressed, "c", c.envelope)
	b := c.accept()
	c.there.accept(EnvelopeReplayed, "b", c.envelope)
	c.there.ask(WriteDown, req{Op: "output", Session: b, Channel: "blog"})
	c.there.ask(Cycle, req{Op: "invoke", Session: b, Agent: "a"})
	first := c.there.answer(OK, b, "one", false)
	c.there.ask(OK, req{Op: "tool", Session: b, Tool: "payroll"})
	last := c.there.answer(OK, b, "two", true)
	c.here.receive(ReceiptMissing, c.stub, "one", "", false)
	c.here.receive(ReceiptInvalid, c.stub, "two", last, false)
	c.here.receive(OK, c.stub, "one", first, false)
	c.here.receive(OK, c.stub, "two", last, false)

	for side, w := range map[string]*world{"caller": c.here, "callee": c.there} {
		var lines []string
		for _, step := range w.steps {
			delete(step["expect"].(map[string]any), "reason")
			line, err := json.Marshal(step)
			w.must(err)
			lines = append(lines, string(line))
		}
		path, got := "../tests/vectors/remote-"+side+".json", "{\"steps\": [\n"+strings.Join(lines, ",\n")+"\n]}\n"
		if *update {
			w.must(os.WriteFile(path, []byte(got), 0o644))
		}
		want, err := os.ReadFile(path)
		w.must(err)
		if got != string(want) {
			t.Errorf("%s no longer holds", path)
		}
	}
}
