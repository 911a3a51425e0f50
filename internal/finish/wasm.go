package main

import "encoding/binary"

// The little of the Wasm binary format that fold needs. Its input comes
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

	opI32Const = 0x41
	opEnd      = 0x0b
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

// i32Const returns the instruction for a number that is not negative.
func i32Const(n int) []byte {
	b := []byte{opI32Const}
	for ; n >= 0x40; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}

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
