package analyze

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"highwater.example/highwater/policy"
)

// anyValue fills a {path} whose value does not matter.
const anyValue = "x"

// template is one of a tool's compartments, such as "customer:{id}".
type template struct {
	texts, paths []string // a path stands between each two texts
	names        *regexp.Regexp
	fills        []values // those that make the compartments that the project tells apart
}

func newTemplate(text string) *template {
	t := new(template)
	var quoted []string
	for rest, more := text, true; more; {
		var before, path string
		before, rest, more = strings.Cut(rest, "{")
		if t.texts, quoted = append(t.texts, before), append(quoted, regexp.QuoteMeta(before)); more {
			path, rest, _ = strings.Cut(rest, "}")
			t.paths = append(t.paths, path)
		}
	}
	t.names = regexp.MustCompile("^" + strings.Replace(strings.Join(quoted, `([A-Za-z0-9_.@+-]+)`), `\*`, ".*", 1) + "$")
	return t
}

// pattern covers all that the template can name.
func (t *template) pattern() string {
	if len(t.paths) == 0 {
		return t.texts[0]
	}
	return t.texts[0] + "*"
}

// fillFor returns the values with which the template names, or covers, a compartment.
func (t *template) fillFor(compartment string) values {
	if len(t.paths) == 0 || !strings.HasPrefix(compartment, t.texts[0]) {
		return nil
	}
	match := t.names.FindStringSubmatch(compartment)
	if match == nil {
		return nil
	}
	fill := values{}
	for i, path := range t.paths {
		fill[path] = match[i+1]
	}
	return fill
}

// namedUnder returns the compartments that the template names in calls that pass a case's tests.
func (t *template) namedUnder(when map[string]policy.Test) (names []string) {
	for round := range rounds(when) {
		name := t.texts[0]
		for i, path := range t.paths {
			name += cmp.Or(sample(when[path], round), anyValue) + t.texts[i+1]
		}
		names = append(names, name)
	}
	return names
}

// overlap reports whether two names or patterns have a compartment in common.
func overlap(a, b string) bool { return covers(a, b) || covers(b, a) }

func covers(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == name || wild && strings.HasPrefix(name, prefix)
}

func (s *Search) listCompartments(assertions []Assertion) {
	s.compartments = sortedKeys(s.policy.Compartments)
	told := slices.Clone(s.compartments)
	for _, a := range assertions {
		told = append(told, a.Data.Compartment)
	}
	templates := map[*template]bool{}
	for _, d := range s.destinations {
		for _, t := range d.templates {
			if !templates[t] {
				templates[t] = true
				told, s.compartments = append(told, strings.Join(t.texts, anyValue)), append(s.compartments, t.pattern())
			}
			for _, c := range d.Cases {
				told = append(told, t.namedUnder(c.When)...)
			}
		}
	}
	slices.Sort(s.compartments)
	s.compartments = slices.Compact(s.compartments)
	slices.Sort(told)
	told = slices.Compact(told)
	for t := range templates {
		for _, name := range told {
			if prefix, wild := strings.CutSuffix(name, "*"); wild {
				t.addFill(prefix + anyValue + t.texts[len(t.texts)-1])
				name = prefix + anyValue
			}
			t.addFill(name)
		}
	}
}

func (t *template) addFill(compartment string) {
	if fill := t.fillFor(compartment); fill != nil && (len(t.fills) == 0 || !maps.Equal(fill, t.fills[len(t.fills)-1])) {
		t.fills = append(t.fills, fill)
	}
}

// fillsFor returns the values for d's templates that are worth a try. A session
// that holds compartments names those, and a clean one names each in turn.
func (d *destination) fillsFor(held []string, asSource bool) []values {
	fills := []values{nil}
	for _, t := range d.templates {
		if asSource {
			fills = append(fills, t.fills...)
		}
		for _, compartment := range held {
			if fill := t.fillFor(compartment); fill != nil {
				maps.Copy(fill, fills[0])
				fills[0] = fill
			}
		}
	}
	return fills
}
