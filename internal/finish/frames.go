package main

import "slices"

// Go passes arguments and spills values through a stack in linear memory, and
// wazero checks the bounds of an access unless it has just checked a higher
// offset from the same address. These two rewrites let one check serve a run
// of accesses to the stack frame.

var (
	getSP    = instruction{opLocalGet, 1}
	copySP   = []instruction{{opGlobalGet, 0}, {opLocalSet, 1}} // how a function that keeps it in local 1 begins
	widen    = instruction{opI64ExtendU}
	add64    = instruction{opI64Add}
	narrow   = instruction{opI32Wrap}
	dropItem = instruction{opDrop}
)

func shareFrameChecks(code []instruction) []instruction {
	if len(code) < 2 || !slices.EqualFunc(code[:2], copySP, instruction.is) {
		return code
	}
	return probeFrames(foldOffsets(code))
}

// foldOffsets turns an access at "wrap(extend(SP) + K)" into one at SP with K more offset.
func foldOffsets(code []instruction) (out []instruction) {
	for i := 0; i < len(code); i++ {
		out = append(out, code[i])
		c := code[i:]
		if len(c) < 6 || !c[0].is(getSP) || !c[1].is(widen) || !c[2].isSmallI64() || !c[3].is(add64) || !c[4].is(narrow) {
			continue
		}
		if user := accessThrough(c[5:]); user >= 0 {
			c[5+user] = c[5+user].withOffset(c[5+user].offset() + c[2].argument())
			i += 4
		}
	}
	return out
}

// accessThrough finds the load or store whose address is on top of the operand
// stack as code begins. It gives up, with -1, at any instruction it cannot count.
func accessThrough(code []instruction) int {
	above := 0
	for i, in := range code {
		switch op := in[0]; {
		case in.isLoad() && above == 0, in.isStore() && above == 1:
			return i
		case op == opLocalGet, op == opI32Const, op == opI64Const:
			above++
		case above >= 1 && (in.isLoad() || op == opI32Wrap || op == opI64ExtendU):
		case above >= 2 && op == opI64Add:
			above--
		default:
			return -1
		}
	}
	return -1
}

// probeFrames reads and drops the highest byte of the frame that a run of
// straight code will touch, ahead of the run's first access.
func probeFrames(code []instruction) (out []instruction) {
	first, highest, rises := 0, -1, 0
	for i, in := range code {
		if in.endsRun() || i == len(code)-1 {
			if rises > 2 {
				out = slices.Insert(out, first, getSP, instruction{opI32Load8U, 0, 0}.withOffset(highest), dropItem)
			}
			highest, rises = -1, 0
		} else if user := accessThrough(code[i+1:]); in.is(getSP) && user >= 0 {
			if access := code[i+1+user]; access.lastByte() > highest {
				if rises == 0 {
					first = len(out)
				}
				highest, rises = access.lastByte(), rises+1
			}
		}
		out = append(out, in)
	}
	return out
}
