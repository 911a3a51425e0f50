package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"time"
)

// language is another host's runtime, and where its programs are.
type language struct{ executable, folder, extension string }

var (
	node   = language{"node", "node", ".js"}
	python = language{repository("tests/bench/python/.venv/bin/python"), "python", ".py"}
)

func (l language) command(program string, arguments ...string) *exec.Cmd {
	script := repository("tests/bench/" + l.folder + "/" + program + l.extension)
	return exec.Command(l.executable, append([]string{script}, arguments...)...)
}

// raceIn races one group of another language's lanes. Its worker names them in a line
// of JSON, then answers each line [lane, n] with the nanoseconds that n steps took.
func (b *bench) raceIn(l language, group string) map[string]float64 {
	worker := l.command("worker", group, b.scratch, b.emptyDir())
	worker.Env, worker.Stderr = cacheIn(b.path("cache")), os.Stderr
	input := must(worker.StdinPipe())
	orders, answers := json.NewEncoder(input), json.NewDecoder(must(worker.StdoutPipe()))
	check(worker.Start())
	defer func() { check(input.Close()); check(worker.Wait()) }()

	var greeting struct {
		Versions string
		Lanes    []string
	}
	check(answers.Decode(&greeting))
	b.note(greeting.Versions)
	lanes := map[string]lane{}
	for _, name := range greeting.Lanes {
		lanes[name] = func(n int) (spent time.Duration) {
			check(orders.Encode([]any{name, n}))
			check(answers.Decode(&spent))
			return spent
		}
	}
	return b.race(lanes, median)
}

// cacheIn returns an environment in which every host keeps its compiled code in dir.
func cacheIn(dir string) []string {
	// Node parses those certificates before it runs any program.
	return append(os.Environ(), "XDG_CACHE_HOME="+dir, "NODE_EXTRA_CA_CERTS=")
}
