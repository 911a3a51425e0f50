package policy

import (
	"errors"
	"strconv"
)

// Level is a classification. Levels are ordered, so they compare with < and >.
// The zero value is no level: a field left unset is refused, never PUBLIC.
type Level uint8

// The levels, lowest first.
const (
	Public Level = iota + 1
	Internal
	Confidential
	Restricted
)

var levelNames = [...]string{Public: "PUBLIC", Internal: "INTERNAL", Confidential: "CONFIDENTIAL", Restricted: "RESTRICTED"}

func (l Level) valid() bool { return Public <= l && l <= Restricted }

// String returns the level's name, such as "PUBLIC".
func (l Level) String() string {
	if l.valid() {
		return levelNames[l]
	}
	return "Level(" + strconv.Itoa(int(l)) + ")"
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name, in upper case.
func (l *Level) UnmarshalText(name []byte) error {
	for level := Public; level <= Restricted; level++ {
		if string(name) == levelNames[level] {
			*l = level
			return nil
		}
	}
	return errors.New("unknown level " + strconv.Quote(string(name)) + "; use PUBLIC, INTERNAL, CONFIDENTIAL or RESTRICTED")
}
