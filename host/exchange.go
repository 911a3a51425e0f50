package host

import (
	"errors"
	"strconv"
	"strings"

	"highwater.example/highwater/abi"
	"highwater.example/highwater/internal/engine"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// decide gets the verdict on a request that agent's session makes, and tells the observer.
func (g *Guard) decide(agent string, r *wire.Request, response *wire.Response) {
	r.Explain = g.explain
	g.exchange(r, response)
	if g.observer != nil {
		g.observer(newDecision(agent, r, response))
	}
}

// query asks something that decides nothing.
func (g *Guard) query(r *wire.Request) (*wire.Response, error) {
	response := new(wire.Response)
	g.exchange(r, response)
	return response, verdict(response)
}

// exchange carries one request to the module. Whatever goes wrong, response is a verdict.
func (g *Guard) exchange(r *wire.Request, response *wire.Response) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down != nil {
		*response = *g.down
		return
	}
	r.Now = g.now().UnixMilli()
	message, err := g.codec.Encode(r)
	if err != nil {
		*response = wire.Denial(policy.BadRequest, err.Error())
		return
	}
	switch _, err := g.keeper.Call(message, response); {
	case err == nil:
	case errors.Is(err, engine.ErrTooLarge):
		*response = wire.Denial(policy.Limit, "the request is over the limit of "+strconv.Itoa(abi.MaxRequest)+" bytes")
	default:
		g.recover(r.Op, message)
		cause, _, _ := strings.Cut(err.Error(), "\n")
		*response = wire.Denial(policy.GuardFailed, "the module failed ("+cause+"); try again")
	}
}

// recover rebuilds the module after it failed on a request, or else stops the guard.
func (g *Guard) recover(op string, message []byte) {
	err := g.keeper.Rebuild()
	if err == nil && isOwed(op) {
		_, err = g.keeper.Call(message, new(wire.Response))
	}
	if err != nil {
		g.stop(policy.GuardFailed, "the module failed and could not be rebuilt, so the guard denies everything: "+err.Error())
	}
}

// isOwed reports whether a request must take effect even though its caller is
// denied: the data has arrived, or the restriction was meant.
func isOwed(op string) bool {
	switch op {
	case "observe", "complete", "receive", "revoke", "register", "configure":
		return true
	}
	return false
}

func (g *Guard) stop(code policy.Code, reason string) { g.down = new(wire.Denial(code, reason)) }
