package policy

import (
	"slices"
	"strings"
)

// A pattern is a name, or a prefix followed by "*". A compartment in a label
// may itself be a pattern, and then stands for all that it covers.

var anyCompartment = []string{"*"}

// IsPattern reports whether text is a name, or a prefix followed by "*".
func IsPattern(text string) bool {
	return text != "" && strings.IndexByte(text[:len(text)-1], '*') < 0
}

func covers(pattern, name string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == name || open && strings.HasPrefix(name, prefix)
}

// covering returns the first of the patterns that covers name, or "".
func covering(patterns []string, name string) string {
	for _, pattern := range patterns {
		if covers(pattern, name) {
			return pattern
		}
	}
	return ""
}

func coversAll(patterns, names []string) bool {
	// Both are sorted as a rule, and most often a name is covered by itself.
	at := 0
	for _, name := range names {
		for at < len(patterns) && patterns[at] < name {
			at++
		}
		if (at == len(patterns) || patterns[at] != name) && covering(patterns, name) == "" {
			return false
		}
	}
	return true
}

// union returns a sorted list that covers what either does, with no entry that another covers.
func union(a, b []string) []string {
	if len(a)+len(b) == 0 {
		return nil
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	all = slices.Compact(all)
	var open []string
	for _, pattern := range all {
		if strings.HasSuffix(pattern, "*") {
			open = append(open, pattern)
		}
	}
	kept := all[:0]
	for _, name := range all {
		if !slices.ContainsFunc(open, func(pattern string) bool { return pattern != name && covers(pattern, name) }) {
			kept = append(kept, name)
		}
	}
	return kept
}
