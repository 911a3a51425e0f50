package main

import "slices"

// Wasm has no goto, so Go compiles every function as a dispatcher:
//
//	loop
//	  block … block
//	    local.get 0; br_table   ;; to the end of the block for that label
//	  end (code) … end (code)
//	end
//
// and every jump as "i32.const label; local.set 0; br loop". Each taken branch
// is then an indirect one, which costs dearly where the processor may not
// predict those, as in many virtual machines.
//
// straighten sends each jump to the same place directly. A forward one names
// the block that br_table would have picked. The entry and the backward ones
// are tested for ahead of br_table. That then serves only a goroutine that
// resumes after a call, and traps at any other label, so that a compiler sees
// few ways into each block. Only local 0 differs afterwards, so a function that
// could read it elsewhere is left alone.
func straighten(code []instruction) []instruction {
	at := slices.IndexFunc(code, func(in instruction) bool { return in[0] == opBrTable })
	if at < 1 || !code[at-1].is(getLabel) || readsLabel(code[at:]) {
		return code
	}
	blocks := 0
	for at-2-blocks >= 0 && code[at-2-blocks].is(block) {
		blocks++
	}
	d := dispatcher{table: code[at].targets(), blocks: blocks, tested: []int{0}, resumes: make([]bool, blocks)}
	rest := append([]instruction{getLabel}, code[at:]...)
	if start := at - 2 - blocks; start >= 0 && code[start][0] == opLoop {
		rest = d.redirect(code[at+1:])
		rest = append([]instruction{block, getLabel, d.resumeTable(), {opEnd}, {opUnreachable}}, rest...)
	}

	out := slices.Clone(code[:at-1])
	for _, label := range d.tested {
		out = append(out, getLabel, i32Const(label), instruction{opI32Eq}, branch(opBrIf, d.target(label)))
	}
	return append(out, rest...)
}

var (
	getLabel = instruction{opLocalGet, 0}
	setLabel = instruction{opLocalSet, 0}
	block    = instruction{opBlock, voidType}
)

// readsLabel reports whether code reads local 0, other than as the scratch
// space that an indirect call sets two instructions before.
func readsLabel(code []instruction) bool {
	for i, in := range code {
		if in.is(getLabel) && (i < 2 || !code[i-2].is(setLabel) || code[i-1][0] != opI32Const) {
			return true
		}
	}
	return false
}

type dispatcher struct {
	table   []int  // br_table's targets, the last being its default
	blocks  int    // between the loop and br_table
	tested  []int  // labels to test for ahead of br_table
	resumes []bool // for each target, whether it follows a call
}

// resumeTable is br_table inside one more block, which stands for the trap.
func (d *dispatcher) resumeTable() instruction {
	table := branch(opBrTable, len(d.table)-1)
	for _, target := range d.table {
		if target == 0 || d.resumes[target] {
			table = appendNumber(table, target+1)
		} else {
			table = appendNumber(table, 0)
		}
	}
	return table
}

// endsWithCall reports whether code ends by asking if a callee is unwinding the stack.
func endsWithCall(code []instruction) bool {
	n := len(code)
	return n >= 3 && slices.EqualFunc(code[n-3:], []instruction{copySP[0], copySP[1], {opBrIf}}, instruction.matches)
}

func (d *dispatcher) target(label int) int { return d.table[min(label, len(d.table)-1)] }

// redirect rewrites the jumps in code, which follows the br_table.
// Depths count from the loop, at 0.
func (d *dispatcher) redirect(code []instruction) (out []instruction) {
	depth, open := d.blocks, d.blocks // open counts the dispatcher's blocks that have not ended
	for _, in := range code {
		n := len(out)
		switch {
		case in[0] == opBlock || in[0] == opLoop || in[0] == opIf:
			depth++
		case in[0] == opEnd:
			if depth--; 0 <= depth && depth < open {
				d.resumes[d.blocks-open] = endsWithCall(out)
			}
			open = min(open, depth)
			// "if; br n; end" is "br_if n-1".
			if n >= 2 && out[n-2].is(instruction{opIf, voidType}) && out[n-1][0] == opBr && out[n-1].argument() > 0 {
				in, out = branch(opBrIf, out[n-1].argument()-1), out[:n-2]
			}
		case in[0] == opBr && open >= 0 && in.argument() == depth && n >= 2 && out[n-1].is(setLabel) && out[n-2][0] == opI32Const:
			label := out[n-2].argument()
			if level := d.blocks - d.target(label); 0 < level && level <= open {
				in, out = branch(opBr, depth-level), out[:n-2]
			} else if !slices.Contains(d.tested, label) {
				d.tested = append(d.tested, label)
			}
		}
		out = append(out, in)
	}
	return out
}
