package analyze

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/policy"
)

// Scenario returns the lines of a scenario that breaks each assertion that fails.
func (s *Search) Scenario(verdicts []Verdict) []string {
	w := &script{Search: s, names: map[string]bool{}}
	for _, v := range verdicts {
		if !v.Holds {
			w.play(v.Name, v.shortest)
		}
	}
	if w.lines == nil {
		return nil
	}
	return append([]string{"version: 2", "steps:"}, w.lines...)
}

type script struct {
	*Search
	lines []string
	names map[string]bool // of the live sessions
}

func (w *script) stepf(format string, args ...any) {
	w.lines = append(w.lines, "  - {op: "+fmt.Sprintf(format, args...)+"}")
}

// name returns a session's name, and the field that gives it if that is not its agent's id.
func (w *script) name(id string) (name, field string) {
	name = strings.TrimSpace(id)
	for n := 2; w.names[name] || name == ""; n++ {
		name = strings.TrimSpace(id) + "-" + strconv.Itoa(n)
	}
	if w.names[name] = true; name != id {
		field = ", as: " + cli.YAML(name)
	}
	return name, field
}

func (w *script) play(assertion string, r *route) {
	clear(w.names)
	user, scope := anyUser, ""
	if r.send.approved {
		user = r.send.to.approver
	}
	steps := append(slices.Clone(r.reads), r.send)
	if slices.ContainsFunc(steps, func(s step) bool { return len(s.returns.Compartments) > 0 }) {
		scope = `, scope: ["*"]`
	}
	root, as := w.name(r.send.root.id)
	w.stepf("open, agent: %s, user: %s%s%s, expect: ok, note: %s", cli.YAML(r.send.root.id), cli.YAML(user), as, scope, cli.YAML("This breaks: "+assertion))
	if slices.ContainsFunc(steps, step.usesVouched) {
		w.stepf(`vouch, session: %s, recipients: [%s, %s], level: %s, compartments: ["*"], expect: ok`, cli.YAML(root), vouched[0].name, vouched[1].name, w.policy.Vouching.UpTo)
	}
	w.read(root, r.reads)

	sessions := w.descend(root, r.send.chain)
	send := fmt.Sprintf("%s, session: %s, %s", map[bool]string{false: "tool", true: "output"}[r.send.to.isChannel], cli.YAML(sessions[len(sessions)-1]), r.send.fields())
	if r.send.to.LabelsResults {
		send += ", defer: true"
	}
	if r.send.approved {
		w.stepf("%s", send)
		send += ", approved_by: " + cli.YAML(user)
	}
	w.stepf("%s, expect: ok", send)
	w.stepf("close, session: %s", cli.YAML(root))
}

// read makes every call before any result arrives, since one result could get the other call denied.
func (w *script) read(root string, reads []step) {
	var chains [][]string
	for _, read := range reads {
		chains = append(chains, w.descend(root, read.chain))
	}
	if len(reads) == 2 && reads[0].depth+reads[1].depth == 0 && reads[0].to != nil && reads[1].to != nil {
		w.stepf("batch, session: %s, calls: [{%s}, {%s}], expect: ok", cli.YAML(root), reads[0].fields(), reads[1].fields())
		return
	}
	for i, read := range reads {
		if read.to != nil {
			w.stepf("tool, session: %s, %s, expect: ok", cli.YAML(chains[i][read.depth]), read.fields())
		}
	}
	for i, read := range reads {
		if read.to == nil {
			w.stepf("observe, session: %s, label: %s, expect: ok", cli.YAML(chains[i][read.depth]), labelText(read.returns))
		}
		for _, session := range slices.Backward(chains[i][1:]) {
			w.stepf("complete, session: %s, expect: ok", cli.YAML(session))
			delete(w.names, session)
		}
	}
}

// descend returns the names of a chain's sessions, from the root down.
func (w *script) descend(root string, c *chain) []string {
	sessions := []string{root}
	for _, id := range c.agents()[1:] {
		name, as := w.name(id)
		w.stepf("invoke, session: %s, agent: %s%s, expect: ok", cli.YAML(sessions[len(sessions)-1]), cli.YAML(id), as)
		sessions = append(sessions, name)
	}
	return sessions
}

func (s step) usesVouched() bool {
	return s.recipient.audience == Vouched || bytes.Contains(s.arguments, []byte(vouchedHost))
}

func (c *call) fields() string {
	text := c.to.kind() + ": " + cli.YAML(c.to.name)
	if !c.to.isChannel {
		var arguments strings.Builder
		_ = cli.JSON(&arguments, json.RawMessage(c.arguments)) // it is JSON already, and a builder takes all
		text += ", arguments: '" + strings.ReplaceAll(strings.TrimSpace(arguments.String()), "'", "''") + "'"
	}
	if c.beside != "" {
		text += ", recipients: " + cli.YAMLList([]string{c.beside})
	}
	return text
}

func labelText(l policy.Label) string {
	return fmt.Sprintf("{level: %s, compartments: %s, untrusted: %t}", l.Level, cli.YAMLList(l.Compartments), l.Untrusted)
}
