package trail

import (
	"slices"
	"strings"

	"highwater.example/highwater/policy"
)

// WholeLabel returns a label of which the log gives only the level, unless it holds more.
func WholeLabel(label *policy.Label, level policy.Level) policy.Label {
	if label != nil {
		return *label
	}
	return policy.Label{Level: level}
}

// SameLabel reports whether two labels say the same.
func SameLabel(a, b policy.Label) bool { return a.FlowsTo(b) && b.FlowsTo(a) }

// LabelText shows a label, such as "CONFIDENTIAL customer:42 untrusted".
func LabelText(l policy.Label) string {
	var words []string
	if l.Level != 0 {
		words = append(words, l.Level.String())
	}
	words = append(words, l.Compartments...)
	if l.Untrusted {
		words = append(words, "untrusted")
	}
	if l.Unlabelled {
		words = append(words, "unlabelled")
	}
	return strings.Join(words, " ")
}

// parts splits a label into labels that each say one thing.
func parts(l policy.Label) (all []policy.Label) {
	if l.Level > policy.Public {
		all = append(all, policy.Label{Level: l.Level})
	}
	if l.Unlabelled {
		all = append(all, policy.Label{Unlabelled: true})
	}
	if l.Untrusted {
		all = append(all, policy.Label{Untrusted: true})
	}
	for i := range l.Compartments {
		all = append(all, policy.Label{Compartments: l.Compartments[i : i+1]})
	}
	return all
}

// Gain returns what after says and before does not. Its level is zero unless that rose.
func Gain(before, after policy.Label) policy.Label {
	gain := policy.Label{Untrusted: after.Untrusted && !before.Untrusted, Unlabelled: after.Unlabelled && !before.Unlabelled}
	if after.Level > before.Level {
		gain.Level = after.Level
	}
	for i, name := range after.Compartments {
		if !(policy.Label{Compartments: after.Compartments[i : i+1]}).FlowsTo(before) {
			gain.Compartments = append(gain.Compartments, name)
		}
	}
	return gain
}

// Overlap reports whether a compartment or pattern covers, or is covered by, one of a list.
func Overlap(name string, list []string) bool {
	return slices.ContainsFunc(list, func(other string) bool {
		a, b := policy.Label{Compartments: []string{name}}, policy.Label{Compartments: []string{other}}
		return a.FlowsTo(b) || b.FlowsTo(a)
	})
}
