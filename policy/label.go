package policy

// Label says what is known of some data: how secret it is, whose it is, and
// who may have written it. [Label.Join] and [Label.FlowsTo] alone order labels.
// The zero value is no label.
type Label struct {
	Level Level `json:"level"`
	// Untrusted says that an outsider may have written some of it.
	Untrusted bool `json:"untrusted,omitempty"`
	// Unlabelled says that no policy classified some of it. Wherever it is
	// judged, that part counts as the policy's [Unlabelled] says.
	Unlabelled bool `json:"unlabelled,omitempty"`
	// Compartments is sorted by bytes. Labels share these lists, so never change one.
	Compartments []string `json:"compartments,omitempty"`
}

// Top returns the label that stands for anything at all.
func Top() Label {
	return Label{Level: Restricted, Untrusted: true, Compartments: anyCompartment}
}

// Join returns the label of data made from both.
func (l Label) Join(other Label) Label {
	return Label{
		Level:        max(l.Level, other.Level),
		Untrusted:    l.Untrusted || other.Untrusted,
		Unlabelled:   l.Unlabelled || other.Unlabelled,
		Compartments: union(l.Compartments, other.Compartments),
	}
}

// FlowsTo reports whether other already says all that l does.
func (l Label) FlowsTo(other Label) bool { return l.flowsTo(&other) }

// flowsTo spares the copies, which are dear in Wasm.
func (l *Label) flowsTo(other *Label) bool {
	return l.Level <= other.Level && (l.OnlyLevel() || l.restFlowsTo(other))
}

func (l *Label) restFlowsTo(other *Label) bool {
	return (other.Untrusted || !l.Untrusted) && (other.Unlabelled || !l.Unlabelled) && coversAll(other.Compartments, l.Compartments)
}

// OnlyLevel reports whether the label holds no more than a level.
func (l *Label) OnlyLevel() bool { return !l.Untrusted && !l.Unlabelled && len(l.Compartments) == 0 }

// above reports whether data with this label is too secret for a place of that level.
func (l *Label) above(level Level) bool { return l.Level > level }

// trusted returns the label without its untrusted mark, as it leaves an isolated call.
func (l Label) trusted() Label {
	l.Untrusted = false
	return l
}
