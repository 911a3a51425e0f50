package main

import "slices"

// Go guards a pointer, and the room on the stack, with a call that never
// returns: "test; if; call; br_if unwind; end". A compiler cannot know that, so
// past each guard it forgets which addresses it has checked.
//
// endFaults says so. A nil pointer traps at once, where it would have begun a
// panic, which nothing in the module recovers from and so ends in a trap too. A
// full stack still calls morestack, which always unwinds and starts the function again.
func endFaults(code []instruction) (out []instruction) {
	for _, in := range code {
		out = append(out, in)
		at := len(out) - len(faultCall) // the if
		if at < 1 || !slices.EqualFunc(out[at:], faultCall, instruction.matches) {
			continue
		}
		switch test, unwind := out[at-1][0], out[len(out)-2]; test {
		case opI64Eqz:
			out = append(out[:at+1], instruction{opUnreachable}, in)
		case opI32LeU:
			out = append(out[:len(out)-2], dropItem, branch(opBr, unwind.argument()), in)
		}
	}
	return out
}

var faultCall = []instruction{
	{opIf, voidType},
	getSP, i32Const(8), {opI32Sub}, {opLocalTee, 1}, {opGlobalSet, 0}, // make room for the return address
	getSP, {opI64Const}, {opI64Store},
	i32Const(0), {opCall}, copySP[0], copySP[1], {opBrIf},
	{opEnd},
}
