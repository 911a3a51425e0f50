package main

import (
	"bufio"
	"os"
	"os/exec"
	"time"
)

func (b *bench) startUp() {
	project := b.path("project")
	for _, h := range []struct {
		name      string
		command   func() *exec.Cmd
		hasTarget bool
	}{
		{"Go API", func() *exec.Cmd { return exec.Command(b.path("first"), project) }, true},
		{"Node API", func() *exec.Cmd { return node.command("first", project) }, true},
		{"Python API", func() *exec.Cmd { return python.command("first", project) }, false},
	} {
		var cold, warm []float64
		for range b.size(3) {
			cache := b.emptyDir()
			cold = append(cold, firstDecision(h.command(), cache))
			for range 5 {
				warm = append(warm, firstDecision(h.command(), cache))
			}
		}
		r := row{where: h.name, what: "start to first decision, cache warm", ours: times(median(warm))}
		if h.hasTarget {
			r.target, r.met = "≤ 150 ms", median(warm) <= float64(150*time.Millisecond)
		}
		b.add(r)
		b.add(row{where: h.name, what: "start to first decision, cache cold", ours: times(median(cold))})
	}
}

// firstDecision returns the nanoseconds from starting a program to reading its verdict.
func firstDecision(program *exec.Cmd, cache string) float64 {
	program.Env, program.Stderr = cacheIn(cache), os.Stderr
	output := bufio.NewReader(must(program.StdoutPipe()))
	start := time.Now()
	check(program.Start())
	line := must(output.ReadString('\n'))
	spent := time.Since(start)
	check(program.Wait())
	if line != "allowed\n" {
		panic(program.String() + " printed " + line)
	}
	return float64(spent)
}
