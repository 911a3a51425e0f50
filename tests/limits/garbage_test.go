package limits

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	. "highwater.example/highwater/policy"
)

// A stall in the middle of a collection looks to Go's runtime like a collector
// that takes too much time, and makes it hold back.
func TestGarbageIsCollectedAfterTheProcessStalls(t *testing.T) {
	random, clock := rand.New(rand.NewPCG(1, 2)), time.Second
	g := blankWith(t, 32*mib, wazero.NewModuleConfig().WithNanotime(func() int64 {
		if clock += time.Microsecond; random.IntN(8) == 0 {
			clock += 5 * time.Second
		}
		return int64(clock)
	}, 1))
	g.configure(OK, func(*Policy) {})
	unknown := strings.Repeat("x", 1000)
	for range 100_000 { // each reason is garbage
		g.ask(UnknownTool, req{Op: "lookup", Tool: unknown})
	}
}
