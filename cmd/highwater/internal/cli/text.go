// Package cli holds what the highwater commands share: flags, exit codes, and
// output that stays text in a terminal.
package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns s as one line that a terminal shows and never obeys. Control
// characters, tabs and line ends among them, bidirectional and other invisible
// marks, and bytes that are not UTF-8 come out as Go escapes such as \x1b.
func Text(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// Linef writes one formatted line as [Text]. Like fmt.Printf, it is for output
// whose failure there is nowhere to report.
func Linef(w io.Writer, format string, args ...any) {
	_, _ = io.WriteString(w, Text(fmt.Sprintf(format, args...))+"\n")
}

// JSON writes v as one line of JSON, with \u escapes for all that [Text] escapes.
func JSON(w io.Writer, v any) error {
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	line := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r == '\n' || strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err := w.Write(line)
	return err
}
