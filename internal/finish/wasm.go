package main

import (
	"encoding/binary"
	"slices"
)

// The little of the Wasm binary format that we need. Its input comes
// straight from Go's linker, so a malformed one may panic.

const (
	headerSize = 8

	typeSection     = 1
	importSection   = 2
	functionSection = 3
	startSection    = 8
	elementSection  = 9
	codeSection     = 10
	dataSection     = 11
)

type cursor []byte

func (c *cursor) take(n int) []byte {
	taken := (*c)[:n]
	*c = (*c)[n:]
	return taken
}

// number reads LEB128, unsigned or else not negative.
func (c *cursor) number() int {
	n, size := binary.Uvarint(*c)
	c.take(size)
	return int(n)
}

func (c *cursor) sized() []byte { return c.take(c.number()) }

func appendNumber(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendSized(b, body []byte) []byte { return append(appendNumber(b, len(body)), body...) }

type section struct {
	id   byte
	body cursor
}

func sections(module []byte) (all []section) {
	for c := cursor(module[headerSize:]); len(c) > 0; {
		all = append(all, section{c.take(1)[0], c.sized()})
	}
	return all
}

// rewrite returns the module with one section's body changed.
func rewrite(module []byte, id byte, change func(cursor) []byte) []byte {
	out := slices.Clone(module[:headerSize])
	for _, s := range sections(module) {
		if s.id == id {
			s.body = change(s.body)
		}
		out = appendSized(append(out, s.id), s.body)
	}
	return out
}

// withItem returns a section that is a vector, with one more item.
func withItem(body cursor, item []byte) []byte {
	count := body.number()
	return append(append(appendNumber(nil, count+1), body...), item...)
}

type segment struct {
	offset int
	data   []byte
}

func readSegments(body cursor) []segment {
	segments := make([]segment, body.number())
	for i := range segments {
		body.take(2) // memory 0, i32.const
		segments[i].offset = body.number()
		body.take(1) // end
		segments[i].data = body.sized()
	}
	return segments
}

func writeSegments(segments []segment) []byte {
	b := appendNumber(nil, len(segments))
	for _, s := range segments {
		b = append(append(append(b, 0), i32Const(s.offset)...), opEnd)
		b = appendSized(b, s.data)
	}
	return b
}
