// Package scenario reads scenario files and plays them on a guard. docs/cli.md
// describes the format.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

// Scenario is a file of steps.
type Scenario struct {
	path  string
	start *time.Time
	steps []step
}

type step struct {
	line                            int
	op, note                        string
	session, to, as                 string // names of sessions
	agent, user, conversation, task string
	tool, channel, file             string
	recipients                      []string
	calls                           []step
	taint, level                    policy.Level
	withhold                        bool
	at                              *time.Time
	advance                         time.Duration
	through                         revokedThrough
	expect                          policy.Code
	expectTaint                     policy.Level
}

// revokedThrough is read as in a revocations file, where a bare date is refused.
type revokedThrough struct{ time.Time }

// Read reads a scenario. An error names the file and, where it can, the line.
func Read(path string) (*Scenario, error) {
	value, err := document.Read(path)
	if err != nil {
		return nil, err
	}
	s, outline := &Scenario{path: path}, document.ReadOutline(path)
	if err := s.read(value, outline); err != nil {
		if fault, ok := errors.AsType[fieldError](err); ok && outline.Line(fault.path) > 0 {
			path += ":" + strconv.Itoa(outline.Line(fault.path))
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func (s *Scenario) read(value any, outline document.Outline) error {
	var items []any
	if err := readFields(value, "start? steps", map[string]any{"start": &s.start, "steps": &items}); err != nil {
		return err
	}
	s.steps = make([]step, len(items))
	named := map[string]bool{}
	for i, item := range items {
		path, step := "steps."+strconv.Itoa(i), &s.steps[i]
		if err := step.read(item); err != nil {
			return within(path, err)
		}
		if err := step.resolveNames(named); err != nil {
			return within(path, err)
		}
		step.line = outline.Line(path)
	}
	return nil
}

func (s *step) read(value any) error {
	fields, err := table(value)
	if err != nil {
		return err
	}
	name, _ := fields["op"].(string)
	op, known := operations[word(name)]
	if !known {
		ops := strings.Join(slices.Sorted(maps.Keys(operations)), ", ")
		if name == "" {
			return fmt.Errorf("the step has the fields %q but no op; the operations are %s", slices.Sorted(maps.Keys(fields)), ops)
		}
		return within("op", fmt.Errorf("unknown op %q; the operations are %s", name, ops))
	}
	var calls []any
	if err := readFields(value, "op "+op.fields+" note?", s.targets(&calls)); err != nil {
		return err
	}
	if s.op = word(name); s.op == "clock" && (s.at == nil) == (s.advance == 0) {
		return errors.New("clock takes one of at and advance")
	}
	s.calls = make([]step, len(calls))
	for i, call := range calls {
		if err := readFields(call, "tool recipients? expect?", s.calls[i].targets(nil)); err != nil {
			return within("calls."+strconv.Itoa(i), err)
		}
	}
	return nil
}

func (s *step) targets(calls *[]any) map[string]any {
	return map[string]any{
		"op": &s.op, "note": &s.note, "session": &s.session, "to": &s.to, "as": &s.as,
		"agent": &s.agent, "user": &s.user, "conversation": &s.conversation, "task": &s.task,
		"tool": &s.tool, "channel": &s.channel, "file": &s.file, "recipients": &s.recipients, "calls": calls,
		"taint": &s.taint, "level": &s.level, "withhold": &s.withhold,
		"at": &s.at, "advance": &s.advance, "through": &s.through,
		"expect": &s.expect, "expect_taint": &s.expectTaint,
	}
}

// resolveNames checks that the sessions which the step uses were named before
// it, and adds the one that it names.
func (s *step) resolveNames(named map[string]bool) error {
	s.session, s.to = strings.TrimSpace(s.session), strings.TrimSpace(s.to)
	takes := strings.Fields(operations[s.op].fields)
	for _, use := range [][2]string{{"session", s.session}, {"to", s.to}} {
		if field, name := use[0], use[1]; slices.Contains(takes, field) && !named[name] {
			return within(field, fmt.Errorf("%s: no earlier step names a session %q", field, name))
		}
	}
	if slices.Contains(takes, "as?") {
		s.as = strings.TrimSpace(cmp.Or(s.as, s.agent, s.session))
		named[s.as] = true
	}
	return nil
}
