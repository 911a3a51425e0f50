package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"highwater.example/highwater/host"
)

// maxFaults bounds those reported for one file, as each costs a reading of it.
const maxFaults = 100

var errTooManyFaults = errors.New("stopped after " + plural(maxFaults, "fault") + "; mend these to see any others")

// standIns take the place of required fields that are at fault. With these
// levels, no case of a tool is blamed for tightening it.
var standIns = map[string]any{
	"integration": "-", "action": "-", "accepts": "PUBLIC", "returns": "RESTRICTED", "level": "PUBLIC", "hosts": []any{},
	"when":     map[string]any{"-": map[string]any{"is": []any{"-"}}},
	"agent_id": "-", "agent_name": "-", "created_at": "1970-01-01T00:00:00Z", "expires_at": "9999-01-01T00:00:00Z",
	"owner": map[string]any{}, "type": "-", "id": "-",
	"capabilities": map[string]any{}, "integrations": []any{}, "actions": []any{}, "max_classification": "PUBLIC",
	"delegation": map[string]any{}, "can_invoke_agents": "false", "can_be_invoked_by": []any{}, "max_delegation_depth": "0",
	"agent": "-", "through": "1970-01-01T00:00:00Z",
}

// allFaults returns every fault that try finds in a document. The module stops
// at the first, so each is cut out in turn and the rest is tried again.
func allFaults(document any, try func(document any) error) (faults []error) {
	root := newPart("", "", document)
	for len(faults) < maxFaults {
		err := try(root.document())
		denial, ok := errors.AsType[*host.Denial](err)
		if err == nil {
			return faults
		} else if !ok || denial.Field == "" {
			return append(faults, err)
		}
		_, field, _ := strings.Cut(denial.Field, ".")
		at, missing := root.find(field)
		fault := *denial
		fault.Field = strings.TrimSuffix(denial.Field, "."+field) + at.path
		if missing != "" {
			fault.Field += "." + missing
		}
		fault.Reason = fault.Field + ": " + problem(denial)

		culprit, isNew := at, !at.mended()
		if name := unknownField(problem(denial)); name != "" {
			culprit, _ = at.find(name)
			isNew = true
		} else if missing != "" {
			isNew = !at.standIn && !slices.ContainsFunc(at.parts, func(p *part) bool { return p.cut && fieldName(p.key) == missing })
		}
		if isNew {
			faults = append(faults, &fault)
		}
		if value, known := standIns[missing]; known {
			added := newPart(at.path+"."+missing, missing, value)
			added.standIn = true
			at.parts = append(at.parts, added)
		} else if culprit == root || culprit.standIn {
			return faults
		} else {
			culprit.cut = true
		}
	}
	return append(faults, errTooManyFaults)
}

// part is a value in a document.
type part struct {
	path, key string // as in the file, whatever has been cut since
	value     any
	parts     []*part
	cut       bool
	standIn   bool
}

func newPart(path, key string, value any) *part {
	p := &part{path: path, key: key, value: value}
	add := func(key string, value any) { p.parts = append(p.parts, newPart(path+"."+key, key, value)) }
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			add(key, value[key])
		}
	case []any:
		for i, item := range value {
			add(strconv.Itoa(i), item)
		}
	}
	return p
}

// mended reports whether p was changed here, so that a fault of the whole may not be the writer's.
func (p *part) mended() bool {
	return p.standIn || slices.ContainsFunc(p.parts, func(p *part) bool { return p.cut })
}

func (p *part) kept() []*part {
	return slices.DeleteFunc(slices.Clone(p.parts), func(p *part) bool { return p.cut })
}

func (p *part) document() any {
	switch p.value.(type) {
	case map[string]any:
		table := make(map[string]any, len(p.parts))
		for _, inner := range p.kept() {
			table[inner.key] = inner.document()
		}
		return table
	case []any:
		items := []any{}
		for _, inner := range p.kept() {
			items = append(items, inner.document())
		}
		return items
	}
	return p.value
}

// find follows a path of the module's as far as it goes, and returns the rest.
// A key may hold dots itself, so the longest that fits is taken.
func (p *part) find(field string) (found *part, rest string) {
	_, isList := p.value.([]any)
	longest := -1
	for i, inner := range p.kept() {
		keys := []string{inner.key, fieldName(inner.key)}
		if isList {
			keys = []string{strconv.Itoa(i)}
		}
		for _, key := range keys {
			after, fits := strings.CutPrefix(field, key)
			if fits && field != "" && (after == "" || after[0] == '.') && (len(key) > longest || len(key) == longest && key == inner.key) {
				longest, found, rest = len(key), inner, strings.TrimPrefix(after, ".")
			}
		}
	}
	if found == nil {
		return p, field
	}
	return found.find(rest)
}

// fieldName is a key as the module reads the name of a field.
func fieldName(key string) string { return strings.ToLower(strings.TrimSpace(key)) }
