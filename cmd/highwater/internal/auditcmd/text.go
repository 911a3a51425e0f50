package auditcmd

import (
	"slices"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
)

// clock is how times are shown to people.
const clock = "2006-01-02 15:04:05Z"

// headline says when a row happened, where, and who asked for what.
func headline(row *trail.Row) string {
	where, what := row.Conversation, row.Action()
	if row.User != "" {
		where += " (" + row.User + ")"
	}
	if who := row.Who(); who != "" {
		what = who + ": " + what
	}
	parts := []string{row.Time.Format(clock), where, what}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
}

// denial says why a row was denied, or is "" if it was allowed.
func denial(row *trail.Row) string {
	switch {
	case row.Allow:
		return ""
	case row.ObserveOnly:
		return "DENIED, in observe-only mode: " + row.Reason
	}
	return "BLOCKED: " + row.Reason
}
