package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"highwater.example/highwater/internal/engine"
	"highwater.example/highwater/internal/statedir"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// state is what a guard with a state directory has besides. See docs/state.md.
type state struct {
	*statedir.Dir
	// held has the roots that this guard has given out. Any other outlived its process.
	held   map[uint64]struct{}
	closed bool
	// seal closes the directory once, however often it is called.
	seal func() error
}

// start gives the guard its module: blank, or as the state directory left it.
func (g *Guard) start(module *engine.Module) (err error) {
	switch {
	case g.stateDir == nil && g.needsStateDir != "":
		return errors.New(g.needsStateDir + " needs WithStateDir")
	case g.stateDir == nil:
		g.keeper, err = engine.NewKeeper(module, nil)
		return err
	case *g.stateDir == "":
		return errors.New("the state directory's path is empty")
	case g.log.SegmentSize < 0:
		return errors.New("the segment size is negative")
	}
	g.log.ObserveOnly = g.observeOnly != nil
	dir, err := statedir.Open(*g.stateDir, module, g.now().UnixMilli(), g.log)
	if err != nil {
		return fmt.Errorf("state directory %s: %w", *g.stateDir, err)
	}
	g.keeper, g.state = dir.Keeper, &state{Dir: dir, held: map[uint64]struct{}{}}
	g.state.seal = sync.OnceValue(func() error { return inFile("highwater: state directory "+*g.stateDir, dir.Close()) })
	return nil
}

// exchangeLogged is exchange with a state directory. With bare, an open leaves
// out the conversation's stored taint, and its root must reach no caller.
func (g *Guard) exchangeLogged(r *wire.Request, response *wire.Response, bare bool) {
	seq := g.sendLogged(r, response, bare)
	if !g.fsync || !isDecision(r.Op) {
		return
	}
	if err := g.state.Log.Sync(seq); err != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.auditFailed(err, response)
	}
}

// sendLogged returns the number of the record that must last before the answer is given.
func (g *Guard) sendLogged(original *wire.Request, response *wire.Response, bare bool) uint64 {
	r := *original // which its owner may send again
	r.Audit, r.Durable = isDecision(r.Op), r.Op == "accept"
	if g.taskDigests && r.Task != "" {
		sum := sha256.Sum256([]byte(r.Task))
		r.Task = "sha256:" + hex.EncodeToString(sum[:])
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	r.Now = g.now().UnixMilli()
	original.Now = r.Now
	if g.down == nil && g.state.Full() {
		g.rotate(r.Now, response)
	}
	switch {
	case g.down != nil && (g.state.closed || g.down.Code == policy.AuditFailed):
		*response = *g.down
		return 0
	case g.down != nil:
		g.deny(&r, response, *g.down)
	case r.Op == "open":
		g.reopen(&r, response, bare)
	default:
		g.send(&r, response)
		if response.Allow && (r.Op == "close" || r.Op == "reset") {
			delete(g.state.held, r.Session)
			g.hold(response)
		}
	}
	return g.state.Log.Seq()
}

// openForReset is an open that names a root even if the stored taint is above the agent's ceiling.
func (g *Guard) openForReset(r *wire.Request, response *wire.Response) {
	if g.decide("", r, response); g.state == nil || response.Session != 0 || response.Code != policy.Ceiling {
		return
	}
	// The stored taint stays until the reset is logged, and every other open raises this root to it.
	g.exchangeLogged(r, response, true)
	g.tell("", r, response)
}

// reopen opens a conversation with all the taint that it is known to have.
func (g *Guard) reopen(r *wire.Request, response *wire.Response, bare bool) {
	user, taint, err := g.state.Recall(r.Conversation)
	if err != nil {
		g.deny(r, response, wire.Denial(policy.GuardFailed, "the conversation's stored taint cannot be read: "+err.Error()))
		return
	}
	if r.StoredUser = user; bare {
		g.send(r, response)
		return
	}
	r.Taint = max(r.Taint, taint)
	g.send(r, response)
	// Nobody will complete the callees of a root from an earlier process, so it takes on their taint now.
	if _, held := g.state.held[response.Session]; !held && response.ConversationTaint > response.Taint && response.Allow {
		r.Taint = response.ConversationTaint
		g.send(r, response)
	}
	g.hold(response)
}

func (g *Guard) hold(response *wire.Response) {
	if response.Allow && response.Session != 0 {
		g.state.held[response.Session] = struct{}{}
	}
}

func (g *Guard) rotate(now int64, response *wire.Response) {
	snapshot, err := g.keeper.Snapshot()
	if err != nil && g.keeper.Rebuild() == nil {
		snapshot, err = g.keeper.Snapshot()
	}
	if err != nil {
		g.stopUnbuilt(err)
	} else if err := g.state.Rotate(now, snapshot); err != nil {
		g.auditFailed(err, response)
	}
}

// callLogged is the keeper's Call, and records the answer. If it cannot, the answer is a denial.
func (g *Guard) callLogged(r *wire.Request, message []byte, response *wire.Response) error {
	began := time.Now()
	reply, err := g.keeper.Call(message, response)
	if err != nil {
		return err
	}
	if err := g.state.Record(r, message, response, reply, time.Since(began)); err != nil {
		g.auditFailed(err, response)
	}
	return nil
}

// auditFailed stops the guard, because its state may be ahead of its log.
func (g *Guard) auditFailed(err error, response *wire.Response) {
	if !g.state.closed {
		g.stop(policy.AuditFailed, "the audit log cannot be written, so the guard denies everything until it is opened again: "+err.Error())
	}
	*response = *g.down
}

// isDecision reports whether an operation is one that the log records.
func isDecision(op string) bool {
	switch op {
	case "version", "parse", "lookup", "status", "chain":
		return false
	}
	return true
}
