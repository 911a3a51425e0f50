package host

import (
	"fmt"
	"sync"
	"time"

	"highwater.example/highwater/internal/engine"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Guard is one instance of the module, with its policy, certificates and
// sessions. One serves a whole process.
type Guard struct {
	options
	state *state // nil without a state directory

	mu     sync.Mutex
	keeper *engine.Keeper
	codec  *wire.Codec
	down   *wire.Response // once set, the answer to every request
}

// New returns a guard that denies everything until it has a policy and
// certificates, which a state directory may already hold.
func New(opts ...Option) (*Guard, error) {
	g := &Guard{options: options{now: time.Now, cacheDir: engine.DefaultCacheDir()}, codec: wire.NewCodec()}
	for _, apply := range opts {
		apply(&g.options)
	}
	module, err := g.compile()
	if err == nil {
		err = g.start(module)
	}
	if err != nil {
		return nil, fmt.Errorf("highwater: %w", err)
	}
	if g.observeOnly != nil {
		g.observeOnly.Warn("highwater: OBSERVE-ONLY MODE: denials are logged and NOT enforced")
	}
	return g, nil
}

// Close frees the guard. It denies every later request. With a state directory
// it seals the audit log, and returns an error if that, or any write to it, failed.
func (g *Guard) Close() error {
	g.mu.Lock()
	g.stop(policy.GuardFailed, "the guard is closed")
	g.keeper.Close()
	if g.state != nil {
		g.state.closed = true
	}
	g.mu.Unlock() // sealing waits for the copy of the last checkpoint, which may ask the guard
	if g.state == nil {
		return nil
	}
	return g.state.seal()
}
