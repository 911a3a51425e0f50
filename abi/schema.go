package abi

import (
	"slices"
	"strconv"
	"strings"
)

// fields reads a map whose keys are the given names; one that ends in "?" is
// optional. It calls read with each name, less the "?", to read its value.
func (r *reader) fields(names string, read func(name string)) {
	var seen uint
	for n := r.mapLength(); n > 0 && r.fault == nil; n-- {
		key := r.text(maxName)
		if r.lenient {
			key = recase(key, 'A', 'a')
		}
		bit, name, optional := findField(names, key)
		switch {
		case bit == 0:
			r.fail("unknown field " + strconv.Quote(string(key)) + "; the fields are " + strings.ReplaceAll(strings.ReplaceAll(names, "?", ""), " ", ", "))
			return
		case seen&bit != 0:
			r.fail("given twice")
		case optional && r.null():
		default:
			read(name)
		}
		seen |= bit
		r.within(name)
	}
	for name := ""; names != "" && r.fault == nil; seen >>= 1 {
		name, names, _ = strings.Cut(names, " ")
		if seen&1 == 0 && !strings.HasSuffix(name, "?") {
			r.fail("missing")
			r.within(name)
		}
	}
}

func findField(names string, key []byte) (bit uint, name string, optional bool) {
	for bit = 1; names != ""; bit <<= 1 {
		name, names, _ = strings.Cut(names, " ")
		if name, optional = strings.CutSuffix(name, "?"); name == string(key) {
			return bit, name, optional
		}
	}
	return 0, "", false
}

func (r *reader) names() []string {
	n := r.listLength(maxEntries)
	if r.listed += n; r.listed > maxListed {
		r.pastLimit(maxListed, "list entries in one request")
		return nil
	}
	names := make([]string, n)
	for i := range names {
		names[i] = r.name()
	}
	return names
}

// readTable reads a map whose keys the user chooses.
func readTable[V any](r *reader, read func(*reader) V) map[string]V {
	table := map[string]V{}
	for n := r.mapLength(); n > 0; n-- {
		key := r.name()
		if r.fault != nil {
			break
		}
		if _, taken := table[key]; taken {
			r.fail("given twice")
		}
		if table[key] = read(r); r.within(key) {
			break
		}
	}
	return table
}

// writeTable writes a table in order of its keys, unless it is empty.
func writeTable[V any](o object, name string, table map[string]V, write func(*writer, V)) {
	if len(table) == 0 {
		return
	}
	keys := make([]string, 0, len(table))
	for key := range table {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	o.key(name).mapOf(len(keys))
	for _, key := range keys {
		o.w.text(key)
		write(o.w, table[key])
	}
}
