package policy

import (
	"bytes"
	"strings"
)

// These read e-mail addresses. They may say "unknown" of a good one, but never
// find an address where a mail library would find another, or one more.

func isLetter(c byte) bool       { return 'a' <= lower(c) && lower(c) <= 'z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// localPartEnd returns the place of the "@" after a plain local part, or 0. Only
// such an address can match a domain: a mail server could read any other as a
// second recipient, or as a route to one.
func localPartEnd(address []byte) int {
	for i, c := range address {
		if c == '@' {
			return i
		}
		if !isAlphanumeric(c) && c != '.' && c != '_' && c != '+' && c != '\'' && c != '-' {
			break
		}
	}
	return 0
}

func isAddress(text []byte) bool {
	at := localPartEnd(text)
	return at > 0 && isDomain(text[at+1:])
}

// appendAddresses adds each address of a list, stopping once there are more
// than limit. If any part is uncertain, it adds none and reports false.
func appendAddresses(found []recipient, list []byte, limit int) ([]recipient, bool) {
	before := len(found)
	for start, quoted, i := 0, false, 0; i <= len(list) && len(found) <= limit; i++ {
		if i < len(list) && (quoted || list[i] != ',' && list[i] != ';') {
			quoted = quoted != (list[i] == '"')
			continue
		}
		item := trimBlanks(list[start:i])
		if start = i + 1; len(item) == 0 {
			continue
		}
		address := mailbox(item)
		if address == nil {
			return found[:before], false
		}
		found = append(found, recipient{address, namedRecipient})
	}
	return found, len(found) > before
}

// mailbox returns the address of `a@x.example` or `Name <a@x.example>`, or nil.
func mailbox(text []byte) []byte {
	if name, rest, bracketed := bytes.Cut(text, []byte("<")); bracketed {
		address, closed := bytes.CutSuffix(rest, []byte(">"))
		if text = address; !closed || !isDisplayName(trimBlanks(name)) {
			return nil
		}
	}
	if !isAddress(text) {
		return nil
	}
	return text
}

// isDisplayName refuses encoded words too, which some libraries decode before they split a list.
func isDisplayName(name []byte) bool {
	forbidden := `@<>\"()[]:,;`
	if n := len(name); n >= 2 && name[0] == '"' && name[n-1] == '"' {
		name, forbidden = name[1:n-1], `@<>\"`
	}
	for _, c := range name {
		if isControl(c) || strings.IndexByte(forbidden, c) >= 0 {
			return false
		}
	}
	return !bytes.Contains(name, []byte("=?"))
}

func isControl(c byte) bool { return c < ' ' || c == 0x7f }

func trimBlanks(text []byte) []byte { return bytes.Trim(text, " \t") }
