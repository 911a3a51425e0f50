package abi

import "highwater.example/highwater/policy"

// label reads one with at most limit compartments, and puts them in order.
func (r *reader) label(limit int) (l policy.Label) {
	r.fields("level compartments? untrusted? unlabelled?", func(name string) {
		switch name {
		case "level":
			l.Level = r.level()
		case "compartments":
			l.Compartments = r.patterns(limit)
		case "untrusted":
			l.Untrusted = r.boolean()
		case "unlabelled":
			l.Unlabelled = r.boolean()
		}
	})
	return l.Join(policy.Label{})
}

func (r *reader) patterns(limit int) []string {
	patterns := make([]string, r.countedList(limit))
	for i := range patterns {
		if patterns[i] = r.name(); !policy.IsPattern(patterns[i]) {
			r.fail(policy.NotAPattern)
		}
	}
	return patterns
}

func (w *writer) label(l *policy.Label) {
	o := w.object()
	o.encoded(levelField[l.Level])
	if len(l.Compartments) > 0 {
		o.encoded("\xaccompartments").texts(l.Compartments)
	}
	if l.Untrusted {
		o.encoded("\xa9untrusted\xc3")
	}
	if l.Unlabelled {
		o.encoded("\xaaunlabelled\xc3")
	}
}

var levelField = levelFields("level")

// levelFields returns the field of that name with each level, in msgpack.
func levelFields(name string) (fields [policy.Restricted + 1]string) {
	for l := policy.Public; l <= policy.Restricted; l++ {
		var w writer
		w.text(name)
		w.level(l)
		fields[l] = string(w.b)
	}
	return fields
}
