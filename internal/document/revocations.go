package document

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Revocation kills an agent's certificates created up to a time.
type Revocation struct {
	Agent   string
	Through time.Time
}

// ReadRevocations reads a list of revocations. An empty file holds none.
func ReadRevocations(path string) ([]Revocation, error) {
	value, err := Read(path)
	if errors.Is(err, errEmpty) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	items, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("%s: expected a list of {agent, through}", path)
	}
	revocations := make([]Revocation, len(items))
	for i, item := range items {
		if revocations[i], err = readRevocation(item); err != nil {
			return nil, fmt.Errorf("%s: entry %d: %w", path, i+1, err)
		}
	}
	return revocations, nil
}

func readRevocation(item any) (Revocation, error) {
	table, _ := item.(map[string]any)
	fields := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := strings.ToLower(strings.TrimSpace(key))
		if _, taken := fields[name]; taken || name != "agent" && name != "through" {
			return Revocation{}, fmt.Errorf("unknown or repeated field %q; the fields are agent, through", key)
		}
		fields[name], _ = table[key].(string)
	}
	if fields["agent"] == "" || fields["through"] == "" {
		return Revocation{}, errors.New("expected both agent and through")
	}
	// A bare date is refused: it could mean the start of that day or its end.
	text := strings.ToUpper(strings.Replace(strings.TrimSpace(fields["through"]), " ", "T", 1))
	through, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Revocation{}, fmt.Errorf("through: %q is not an RFC 3339 time; give the time of day and the zone, as in 2027-01-15T00:00:00Z", fields["through"])
	}
	return Revocation{fields["agent"], through}, nil
}
