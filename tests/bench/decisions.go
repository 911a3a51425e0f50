package main

import (
	"errors"
	"fmt"
	"slices"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// rival is a peer's lane, and how many times as fast as it Highwater should be
// when it allows and when it denies. Zero sets no target.
type rival struct {
	name           string
	target, denied float64
}

func (b *bench) goDecisions() {
	plain, logging := b.guard("project"), b.guard("project", host.WithStateDir(b.emptyDir()))
	defer closeAll(plain, logging)
	lanes := map[string]lane{}
	addModule(lanes, "module", false)
	addModule(lanes, "module logged", true)
	addGuard(lanes, "api", plain)
	addGuard(lanes, "api logged", logging)
	addPeer(lanes, "cedar-go", cedarGo)
	addPeer(lanes, "OPA", opaGo)
	costs := b.race(lanes, median)
	b.compare(costs, "Module on wazero", "module", "with audit fields", rival{"cedar-go", 1.5, 0})
	b.compare(costs, "Go API", "api", "audit log on", rival{"cedar-go", 1, 0.5}, rival{"OPA", 8, 0})
	spent := pick(costs, "api logged invoke", "api invoke")
	b.add(row{where: "Go API", what: "`invoke`, audit log on", ours: times(spent[0]), other: "log off: " + times(spent[1]),
		ratio: figures("× the cost", spent[0]/spent[1]), target: "≤ 5×", met: spent[0] <= 5*spent[1]})
}

func (b *bench) nodeDecisions() {
	b.compare(b.raceIn(node, "decisions"), node.name, "api", "audit log on",
		rival{"opa-wasm", 1.5, 1}, rival{"cedar-wasm", 50, 0}, rival{"opa-wasm, input already JSON", 0, 0})
}

func (b *bench) pythonDecisions() {
	b.compare(b.raceIn(python, "decisions"), python.name, "api", "audit log on", rival{"cedarpy", 1, 0}, rival{"OPA on wasmtime", 1, 0})
}

// compare adds the rows for the lanes whose names begin with ours.
func (b *bench) compare(costs map[string]float64, where, ours, logged string, rivals ...rival) {
	for _, r := range rivals {
		b.versus(costs, where, threeOps, threeLanes(ours), r.name, r.target)
	}
	first := rivals[0]
	b.versus(costs, where, "denied `invoke`", []string{ours + " denied"}, first.name+" denied", first.denied)
	b.versus(costs, where, "`invoke` + `complete`: plain / "+logged, []string{ours + " pair", ours + " logged pair"}, first.name, 0)
	b.versus(costs, where, threeOps+" / denied `invoke`, "+logged, append(threeLanes(ours+" logged"), ours+" logged denied"), first.name, 0)
}

// versus adds the row that sets some lanes against a peer's.
func (b *bench) versus(costs map[string]float64, where, what string, lanes []string, other string, target float64) {
	spent, theirs := pick(costs, lanes...), pick(costs, other)[0]
	ratios := each(spent, func(cost float64) float64 { return theirs / cost })
	r := row{where: where, what: what, ours: times(spent...), other: other + ": " + times(theirs), ratio: figures("× as fast", ratios...)}
	if target > 0 {
		r.target, r.met = fmt.Sprint("≥ ", target, "×"), slices.Min(ratios) >= target
	}
	b.add(r)
}

const threeOps = "`invoke` / `tool` / `output`"

func threeLanes(name string) []string {
	return []string{name + " invoke", name + " tool", name + " output"}
}

func pick(costs map[string]float64, lanes ...string) []float64 {
	return each(lanes, func(name string) float64 {
		if costs[name] == 0 {
			panic("nothing was measured for " + name)
		}
		return costs[name]
	})
}

// addGuard checks a guard's verdict on every trial, then adds its lanes.
func addGuard(lanes map[string]lane, name string, guard *host.Guard) {
	for i, t := range trials {
		_, err := callerOf(guard, t, fmt.Sprint(i)).Invoke(t.Callee, task)
		expect(t.Code, err)
	}
	session := callerOf(guard, allowed, "timed")
	addSessions(lanes, name, func() (*host.Session, string) { return session, allowed.Callee })
	lanes[name+" pair"] = loop(func() { check(must(session.Invoke(allowed.Callee, task)).Complete()) })
	lanes[name+" denied"] = loop(func() {
		_, err := session.Invoke(denied.Callee, task)
		expect(denied.Code, err)
	})
}

// addSessions adds the three lanes. For each step, next gives a session and an agent that it may invoke.
func addSessions(lanes map[string]lane, name string, next func() (*host.Session, string)) {
	lanes[name+" invoke"] = batched(func() *host.Session {
		session, callee := next()
		return must(session.Invoke(callee, task))
	}, func(callee *host.Session) { check(callee.Complete()) })
	lanes[name+" tool"] = loop(func() {
		session, _ := next()
		check(session.Tool("crm"))
	})
	lanes[name+" output"] = loop(func() {
		session, _ := next()
		check(session.Output("chat"))
	})
}

// callerOf opens a conversation and returns the last session of the trial's chain.
func callerOf(guard *host.Guard, t trial, conversation string) *host.Session {
	session := must(guard.Open(host.Conversation{Agent: t.Chain[0], User: "user", ID: conversation, Taint: t.Taint}))
	for _, agent := range t.Chain[1:] {
		session = must(session.Invoke(agent, task))
	}
	return session
}

func expect(code policy.Code, err error) {
	if code == policy.OK {
		check(err)
	} else if !errors.Is(err, code) {
		panic(fmt.Sprintf("got %v, want %s", err, code))
	}
}

func closeAll(guards ...*host.Guard) {
	for _, guard := range guards {
		check(guard.Close())
	}
}
