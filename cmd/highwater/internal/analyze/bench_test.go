package analyze

import (
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"testing"
)

// BenchmarkCommand times the whole of "highwater analyze", from files to text,
// for 200 agents and 2,000 tools, of which half have a case and a third a compartment.
func BenchmarkCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "highwater")
	if out, err := exec.Command("go", "build", "-o", program, "../..").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, c := range []struct {
		name string
		size
	}{
		{"sparse", size{agents: 200, tools: 2000, integrations: 200, compartments: 20, odds: 30}},
		{"dense", size{agents: 200, tools: 2000, integrations: 200, compartments: 20, odds: 1}},
		{"100 compartments", size{agents: 200, tools: 2000, integrations: 200, compartments: 100, odds: 30}},
	} {
		dir := save(b, randomProject(dice{rand.New(rand.NewPCG(1, 3))}, c.size))
		b.Run(c.name, func(b *testing.B) {
			var cpu float64
			for b.Loop() {
				command := exec.Command(program, "analyze", dir)
				if err := command.Run(); err != nil {
					b.Fatal(err)
				}
				cpu += (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
		})
	}
}
