package policy

import (
	"bytes"
	"slices"
)

// hostOf returns the host of a URL as it is written, less a final dot. It
// returns nil unless every HTTP client would find the same one.
func hostOf(url []byte) []byte {
	if slices.ContainsFunc(url, func(c byte) bool { return c == '\\' || isControl(c) }) {
		return nil
	}
	authority := url[schemeLength(url):]
	if end := bytes.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	host, port, hasPort := bytes.Cut(authority, []byte(":"))
	if host = bytes.TrimSuffix(host, []byte(".")); !isHost(host) || hasPort && !isDigits(port) {
		return nil
	}
	return host
}

func schemeLength(url []byte) int {
	for _, scheme := range [...]string{"https://", "http://"} {
		if len(url) >= len(scheme) && hasShape(string(url[:len(scheme)]), scheme) {
			return len(scheme)
		}
	}
	return 0
}

// isHost requires that the last part begin with a letter: any other could be an IP address in disguise.
func isHost(text []byte) bool {
	dot := bytes.LastIndexByte(text, '.')
	return dot > 0 && isDomain(text) && isLetter(text[dot+1])
}

// isDomain reports whether text is parts of ASCII letters, digits and "-", with a dot between each two.
func isDomain(text []byte) bool {
	previous := byte('.')
	for _, c := range text {
		if c == '.' && previous == '.' || c != '.' && c != '-' && !isAlphanumeric(c) {
			return false
		}
		previous = c
	}
	return previous != '.' && len(text) <= maxHost
}

func isDigits(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return !isDigit(c) })
}
