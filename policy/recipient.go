package policy

// levelOf returns the lowest level among a destination and its recipients, and
// the recipient that has it, if one is lower than the destination itself.
func (g *Guard) levelOf(to *destination, recipients [][]byte) (level Level, lowest []byte) {
	if to.requiresRecipients && len(recipients) == 0 {
		return Public, nil
	}
	level = to.level
	for _, recipient := range recipients {
		if l := g.recipientLevel(recipient); l < level {
			level, lowest = l, recipient
		}
	}
	return level, lowest
}

func (g *Guard) recipientLevel(recipient []byte) Level {
	g.folded = appendLower(g.folded[:0], recipient)
	address := g.folded
	if level, listed := g.rules.recipients[string(address)]; listed {
		return level
	}
	// Only one bare address can match a domain. Anything else could be read
	// by a mail server as a second recipient, or as a route to one.
	at := 0
	for at < len(address) && isLocalPart(address[at]) {
		at++
	}
	if at == 0 || at == len(address) || address[at] != '@' {
		return Public
	}
	pattern := address[at-1:]
	pattern[0] = '*'
	return max(Public, g.rules.recipients[string(pattern)])
}

func isLocalPart(c byte) bool {
	return 'a' <= c && c <= 'z' || isDigit(c) || c == '.' || c == '_' || c == '+' || c == '\'' || c == '-'
}

// appendLower folds ASCII only: Unicode folding would let the Kelvin sign pass for a k.
func appendLower(b, text []byte) []byte {
	for _, c := range text {
		b = append(b, lower(c))
	}
	return b
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
