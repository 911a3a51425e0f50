package host

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"highwater.example/highwater/internal/fixture"
	"highwater.example/highwater/policy"
)

const decisionsPerConversation = 10

// converse makes ten decisions, of which six change the state and one is a denial.
func converse(b *testing.B, g *Guard, id int) {
	root, _ := g.Open(Conversation{Agent: "a", User: "u", ID: fmt.Sprint("conversation-", id)})
	_, _ = root.Tool("web"), root.Tool("wiki")
	callee, _ := root.Invoke("b", "Work out win rates")
	_, _, _ = callee.Tool("crm"), callee.Complete(), root.Output("chat")
	leak, _ := root.Output("blog"), root.Tool("wiki")
	if taint, err := root.Close(); err != nil || taint != policy.Confidential || leak == nil {
		b.Error(taint, err, leak)
	}
}

func BenchmarkLogged(b *testing.B) {
	for _, mode := range []struct {
		name    string
		callers int
		opts    []Option
	}{{"callers=1", 1, nil}, {"callers=64", 64, nil}, {"fsync/callers=1", 1, []Option{WithFsync()}}, {"fsync/callers=64", 64, []Option{WithFsync()}}} {
		b.Run(mode.name, func(b *testing.B) {
			g, _ := loggedGuard(b, mode.opts...)
			b.ResetTimer()
			var callers sync.WaitGroup
			for first := range mode.callers {
				callers.Go(func() {
					for i := first; i < b.N; i += mode.callers {
						converse(b, g, i)
					}
				})
			}
			callers.Wait()
			b.ReportMetric(float64(b.N*decisionsPerConversation)/b.Elapsed().Seconds(), "decisions/s")
		})
	}
}

// BenchmarkStart opens a directory at the worst moment: its last segment is
// full, and it was not closed. The module is already compiled.
func BenchmarkStart(b *testing.B) {
	b.Run("after a million decisions", func(b *testing.B) {
		benchmarkStart(b, 1_000_000/decisionsPerConversation, func(g *Guard, i int) { converse(b, g, i) })
	})
	b.Run("after 2000 registers", func(b *testing.B) {
		benchmarkStart(b, 2000, func(g *Guard, i int) { allowed(b, g.Register(fixture.Agent(fmt.Sprint("agent", i), policy.Public))) })
	})
}

func benchmarkStart(b *testing.B, steps int, step func(*Guard, int)) {
	var g *Guard
	var dir, crashed string
	i := 0
	g, dir = loggedGuard(b, WithObserver(func(Decision) {
		if i >= steps && crashed == "" && g.state.Full() {
			crashed = linkedCopy(b, dir)
		}
	}))
	for ; crashed == ""; i++ {
		step(g, i)
	}
	for b.Loop() {
		b.StopTimer()
		fresh := linkedCopy(b, crashed)
		b.StartTimer()
		reopened(b, fresh)
	}
}

// linkedCopy is a quick copy of a state directory. It shares the files that no longer change.
func linkedCopy(b *testing.B, dir string) string {
	to := b.TempDir()
	segments := filesOf(b, dir, "audit-*")
	last := segments[len(segments)-1]
	for _, path := range slices.Concat(filesOf(b, dir, "checkpoint.*"), filesOf(b, dir, "*.bin"), segments[:len(segments)-1]) {
		allowed(b, os.Link(path, filepath.Join(to, filepath.Base(path))))
	}
	data, err := os.ReadFile(last)
	allowed(b, err)
	allowed(b, os.WriteFile(filepath.Join(to, filepath.Base(last)), data, 0o600))
	return to
}

// BenchmarkInvoke times an invoke with its complete, and a denied invoke.
func BenchmarkInvoke(b *testing.B) {
	for _, log := range []string{"off", "on"} {
		var opts []Option
		if log == "on" {
			opts = append(opts, WithStateDir(b.TempDir()))
		}
		g, p := testGuard(b, opts...), fixture.Policy()
		p.Limits = &policy.Limits{Invocations: new(uint64(1 << 40))}
		allowed(b, g.Configure(p))
		root := openAs(b, g, "a")
		allowed(b, root.Tool("crm"))
		b.Run("allowed/log="+log, func(b *testing.B) {
			for b.Loop() {
				if callee, err := root.Invoke("b", "Work out win rates"); err != nil || callee.Complete() != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("denied/log="+log, func(b *testing.B) {
			for b.Loop() {
				if _, err := root.Invoke("c", "Work out win rates"); err == nil {
					b.Fatal("allowed")
				}
			}
		})
	}
}
