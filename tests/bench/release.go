package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// againstRelease races each host beside the same host of an earlier commit, on a policy that uses only levels.
func (b *bench) againstRelease() {
	earlier := b.emptyDir()
	unpack := exec.Command("tar", "-x", "-C", earlier)
	unpack.Stdin = bytes.NewReader(must(exec.Command("git", "-C", repository("."), "archive", b.release).Output()))
	check(unpack.Run())
	check(os.WriteFile(filepath.Join(earlier, "tests/bench/serve.go"), must(os.ReadFile(repository("tests/bench/serve.go"))), 0o600))

	goWorker := func(program string) *exec.Cmd {
		worker := exec.Command(program)
		worker.Env = append(os.Environ(), "BENCH_WORKER="+b.scratch)
		return worker
	}
	// The earlier run.sh also installs its Node and Python hosts.
	costs := b.raceWorkers(goWorker(must(os.Executable())), goWorker(filepath.Join(earlier, "tests/bench/run.sh")))
	b.compareReleases(costs, "Module on wazero", "module")
	b.compareReleases(costs, "Go API", "api")
	for _, l := range []language{node, python} {
		b.compareReleases(b.raceWorkers(b.worker(l, "decisions"), b.worker(l.in(earlier), "decisions")), l.name, "api")
	}
}

// raceWorkers races each lane against its earlier self alone, so that both meet the same noise.
func (b *bench) raceWorkers(today, earlier *exec.Cmd) map[string]float64 {
	const races = 4 // in one, a shared machine's stalls can move a mean by the whole margin
	ours, _, stop := lanesOf(today)
	defer stop()
	theirs, _, stop := lanesOf(earlier)
	defer stop()
	costs := map[string]float64{}
	for name := range ours {
		if !strings.HasPrefix(name, "api") && !strings.HasPrefix(name, "module") {
			continue
		}
		for range races {
			for who, cost := range b.race(map[string]lane{name: ours[name], "earlier " + name: theirs[name]}, mean) {
				costs[who] += cost / races
			}
		}
	}
	return costs
}

func (b *bench) compareReleases(costs map[string]float64, where, ours string) {
	for _, mode := range [][2]string{{"", ours}, {", logged", ours + " logged"}} {
		lanes := append(threeLanes(mode[1]), mode[1]+" pair", mode[1]+" denied")
		ratios := each(lanes, func(name string) float64 { return pick(costs, name)[0] / pick(costs, "earlier "+name)[0] })
		b.add(row{
			where: where, what: threeOps + " / `invoke` + `complete` / denied `invoke`" + mode[0], ours: times(pick(costs, lanes...)...),
			other: "commit " + b.release, ratio: figures("× the cost", ratios...), target: "≤ 1.1×", met: slices.Max(ratios) <= 1.1,
		})
	}
}
