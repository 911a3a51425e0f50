package auditcmd

import (
	"flag"
	"fmt"
	"io"
	"testing"

	"highwater.example/highwater/host"
)

var records = flag.Int("records", 100_000, "the length of the benchmarks' log")

func BenchmarkCommands(b *testing.B) {
	dir := record(b, func(g *host.Guard) {
		for i := range *records / 8 {
			a := begin(g, fmt.Sprint(i))
			callee := must(a.Invoke("b", "Work out win rates"))
			check(callee.Tool("web"))
			check(callee.Tool("crm"))
			check(callee.Complete())
			check(a.Output("chat"))
			_ = a.Output("blog")
			must(a.Close())
		}
	})
	for _, args := range [][]string{{"verify"}, {"replay"}, {"query", "--denied"}, {"why"}, {"report", "--out", "-"}} {
		b.Run(args[0], func(b *testing.B) {
			for b.Loop() {
				if code := Run(append(args, dir), io.Discard, io.Discard); code != 0 {
					b.Fatalf("exit %d", code)
				}
			}
			b.ReportMetric(float64(*records*b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
