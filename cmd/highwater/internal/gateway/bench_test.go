//go:build unix

package gateway_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/policy"
)

// BenchmarkCall makes each call through a pass-through and through the gateway, with its
// audit log and SQLite store, in turns. All is on stdio, and the server only echoes.
func BenchmarkCall(b *testing.B) {
	for _, version := range []string{current, legacy} {
		b.Run(version, func(b *testing.B) {
			w := newWorld(b)
			delete(w.servers, "web")
			w.servers["crm"]["env"].(object)["VERSION"] = version
			w.policy.Tools["crm__echo"] = policy.Tool{Integration: "web", Action: "read", Accepts: policy.Internal, Returns: policy.Internal, RecipientArgs: []string{"to"}}
			w.policy.Recipients = map[string]policy.Level{"*@acme.example": policy.Internal}
			plain := exec.Command(must(os.Executable()), "pass-through", w.save().path("servers.json"))
			clients := [2]*client{w.connect(&mcp.CommandTransport{Command: plain}, version, nil), w.startWith(version, nil)}
			arguments := object{"to": "sam@acme.example", "text": strings.Repeat("word ", 40)}
			var times [2][]float64
			round := func() {
				for i, c := range clients {
					began := time.Now()
					c.allowed("crm__echo", arguments)
					times[i] = append(times[i], float64(time.Since(began))/float64(time.Microsecond))
				}
			}
			for range 200 {
				round()
			}
			times = [2][]float64{}
			for b.Loop() {
				round()
			}
			median := func(all []float64) float64 { slices.Sort(all); return all[len(all)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times[0]), "µs-pass-through")
			b.ReportMetric(median(times[1]), "µs-gateway")
			b.ReportMetric(median(times[1])/median(times[0]), "ratio")
		})
	}
}
