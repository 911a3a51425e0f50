package abi

import (
	"bytes"
	"strconv"

	"highwater.example/highwater/policy"
)

// These read what people write in files, for the parse operation. They are
// reached when a value is not of the expected type, and refuse it unless the
// reader is lenient.

func (r *reader) spelledInteger() uint64 {
	if !r.lenient || !isText(r.peek()) {
		r.expected("a whole number from 0 to 2^53")
		return 0
	}
	word := string(trim(r.text(maxName)))
	n, err := strconv.ParseUint(word, 10, 64)
	if err != nil || n > maxInteger {
		r.fail(strconv.Quote(word) + " is not a whole number from 0 to 2^53, in digits alone")
		return 0
	}
	return n
}

func (r *reader) spelledBoolean() bool {
	if !r.lenient || !isText(r.peek()) {
		r.expected("true or false")
		return false
	}
	word := string(recase(r.text(maxName), 'A', 'a'))
	truth := word == "true" || word == "yes"
	if !truth && word != "false" && word != "no" {
		r.fail(strconv.Quote(word) + " is neither true nor false")
	}
	return truth
}

func (r *reader) spelledText() []byte {
	if !r.lenient || !isInteger(r.peek()) {
		r.expected("a string")
		return nil
	}
	return strconv.AppendUint(nil, r.integer(), 10)
}

// timestamp leaves RFC 3339 as it is, for it is signed as written.
func (r *reader) timestamp() string {
	text := r.text(maxName)
	if !r.lenient {
		return string(text)
	}
	const date = len("2027-01-15")
	switch text = trim(text); {
	case len(text) < date || text[4] != '-' || text[7] != '-':
	case len(text) == date:
		return string(text) + "T00:00:00Z"
	case text[date] == ' ':
		return string(text[:date]) + "T" + string(text[date+1:])
	}
	return string(text)
}

// moment reads a time as Unix milliseconds. A bare date is refused: it could mean the start of that day or its end.
func (r *reader) moment() int64 {
	text := trim(r.text(maxName))
	ms, ok := policy.ParseTime(string(bytes.Replace(text, []byte(" "), []byte("T"), 1)))
	if !ok || ms < 0 {
		r.fail(strconv.Quote(string(text)) + " is not an RFC 3339 time from 1970 on; give the year first, the time of day and the zone, as in 2027-01-15T00:00:00Z")
	}
	return ms
}

// recase trims a word and turns its ASCII letters from one case to the other,
// each named by its first letter.
func recase(word []byte, from, to byte) []byte {
	word = bytes.Clone(trim(word))
	for i, c := range word {
		if c-from < 26 {
			word[i] = c - from + to
		}
	}
	return word
}

func trim(word []byte) []byte { return bytes.Trim(word, " \t\r\n\u00a0") }
