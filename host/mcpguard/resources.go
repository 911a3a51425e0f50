package mcpguard

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// resourceTool returns the policy's tool for a URI.
func resourceTool(resources map[string]string, uri string) string {
	if tool, exact := resources[uri]; exact {
		return tool
	}
	for prefix, tool := range resources {
		if rest, beneath := strings.CutPrefix(uri, prefix); beneath && strings.HasSuffix(prefix, "/") && isPlainPath(rest) {
			return tool
		}
	}
	if tool, mapped := resources[anyOther]; mapped {
		return tool
	}
	return unmappedResource
}

// isPlainPath reports whether a path stays beneath its prefix however a server
// reads it. It lists what may be there, since servers differ in what they take
// for a parent, a root, a drive, a query or a second layer of escapes.
func isPlainPath(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	if err != nil || strings.Contains(path, "..") {
		return false
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		if strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return !strings.ContainsFunc(path, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("/-_. +,()@'=", r)
	})
}

// checkOverlap refuses a key beneath another. A server has many spellings for
// one resource, and any but the key's own would get the outer key's level.
func checkOverlap(resources map[string]string) error {
	keys := slices.Sorted(maps.Keys(resources))
	for _, outer := range keys {
		for _, inner := range keys {
			if inner != outer && (outer == anyOther || strings.HasSuffix(outer, "/") && strings.HasPrefix(fold(inner), fold(outer))) {
				return fmt.Errorf("highwater: Options.Resources: %q lies beneath %q; map prefixes that do not overlap", inner, outer)
			}
		}
	}
	return nil
}

func fold(uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		uri = plain
	}
	return strings.ToLower(uri)
}
