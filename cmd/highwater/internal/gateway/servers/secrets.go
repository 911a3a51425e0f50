package servers

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// minSecret keeps values such as "1" and "true" from blanking out whole messages.
const minSecret = 6

// secrets returns what to hide of the values, longest first: each whole, and its
// parts, such as the token after "Bearer" or the password in a URL.
func secrets(values []string) []string {
	all := slices.Clone(values)
	for _, value := range values {
		all = append(all, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \r\n:/@?&=#;,\"", r) })...)
	}
	all = slices.DeleteFunc(all, func(s string) bool { return len(s) < minSecret })
	slices.SortFunc(all, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return all
}

// Redact returns err's text, less the server's arguments, environment, URL and headers.
func (s *Server) Redact(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return errors.New(text)
}
