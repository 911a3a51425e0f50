package cli

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_./@-]*$`)
	keyword     = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// YAML returns text as a scalar on one line, which [Text] leaves as it is.
// Each of Go's escapes for UTF-8 text means the same in YAML.
func YAML(text string) string {
	if plainScalar.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// YAMLList is [YAML] for a list.
func YAMLList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = YAML(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}
