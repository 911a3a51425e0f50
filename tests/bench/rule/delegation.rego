package delegation

default allow := false

allow if {
	data.agents[input.caller].can_invoke
	not input.chain[input.callee]
	callee := data.agents[input.callee]
	callee.invoked_by[input.caller]
	input.taint <= callee.ceiling
	input.depth <= input.max_depth
}
