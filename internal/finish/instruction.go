package main

import (
	"bytes"
	"fmt"
)

const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opI32Load8U    = 0x2d
	opI64Store     = 0x37
	opI32Const     = 0x41
	opI64Const     = 0x42
	opI32Eq        = 0x46
	opI32LeU       = 0x4d
	opI64Eqz       = 0x50
	opI32Sub       = 0x6b
	opI64Add       = 0x7c
	opI32Wrap      = 0xa7
	opI64ExtendU   = 0xad

	voidType = 0x40
)

// instruction is an opcode and its immediates.
type instruction []byte

func (in instruction) is(other instruction) bool { return bytes.Equal(in, other) }

// matches is like is, but a pattern with no immediates stands for any.
func (in instruction) matches(pattern instruction) bool { return bytes.HasPrefix(in, pattern) }

func (in instruction) argument() int {
	c := cursor(in[1:])
	return c.number()
}

func (in instruction) isLoad() bool  { return 0x28 <= in[0] && in[0] <= 0x35 }
func (in instruction) isStore() bool { return 0x36 <= in[0] && in[0] <= 0x3e }

// isSmallI64 reports whether in is an i64.const from 0 to 8191.
func (in instruction) isSmallI64() bool {
	return in[0] == opI64Const && len(in) <= 3 && in[len(in)-1]&0x40 == 0
}

// endsRun reports whether in is control flow, or moves the stack pointer.
func (in instruction) endsRun() bool {
	return in[0] <= opCallIndirect || (in[0] == opLocalSet || in[0] == opLocalTee) && in.argument() == 1
}

// The immediates of a load or store are the log of its alignment, which in Go's
// code is its width, and its offset.

func (in instruction) offset() int   { return in[1:].argument() }
func (in instruction) lastByte() int { return in.offset() + 1<<in[1] - 1 }

func (in instruction) withOffset(offset int) instruction {
	return appendNumber([]byte{in[0], in[1]}, offset)
}

// targets returns a br_table's.
func (in instruction) targets() (all []int) {
	c := cursor(in[1:])
	for range c.number() + 1 {
		all = append(all, c.number())
	}
	return all
}

func branch(op byte, depth int) instruction { return appendNumber([]byte{op}, depth) }

// i32Const returns the instruction for a number that is not negative.
func i32Const(n int) instruction {
	b := []byte{opI32Const}
	for ; n >= 0x40; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}

func readFunction(body cursor) (locals []byte, code []instruction) {
	c := body
	for range c.number() {
		c.skipNumbers(2) // a count and a type
	}
	locals = body[:len(body)-len(c)]
	for len(c) > 0 {
		start := c
		c.skipInstruction()
		code = append(code, instruction(start[:len(start)-len(c)]))
	}
	return locals, code
}

// skipInstruction knows those that Go emits, and panics at any other.
func (c *cursor) skipInstruction() {
	switch op := c.take(1)[0]; {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, 0x45 <= op && op <= 0xc4:
	case opBlock <= op && op <= opIf, op == opBr, op == opBrIf, op == opCall, opLocalGet <= op && op <= opGlobalSet, 0x3f <= op && op <= 0x42:
		c.skipNumbers(1)
	case op == opCallIndirect, 0x28 <= op && op <= 0x3e: // loads and stores
		c.skipNumbers(2)
	case op == opBrTable:
		c.skipNumbers(c.number() + 1)
	case op == 0x43: // f32.const
		c.take(4)
	case op == 0x44: // f64.const
		c.take(8)
	case op == 0xfc && (*c)[0] <= 7: // saturating conversions
		c.take(1)
	case op == 0xfc && (*c)[0] == 10: // memory.copy
		c.take(3)
	case op == 0xfc && (*c)[0] == 11: // memory.fill
		c.take(2)
	default:
		panic(fmt.Sprintf("unknown opcode %#x", op))
	}
}

func (c *cursor) skipNumbers(n int) {
	for n > 0 {
		if c.take(1)[0] < 0x80 {
			n--
		}
	}
}
