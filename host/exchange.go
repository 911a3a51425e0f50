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
	g.tell(agent, r, response)
}

func (g *Guard) tell(agent string, r *wire.Request, response *wire.Response) {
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
	if g.state != nil {
		g.exchangeLogged(r, response, false)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down != nil {
		*response = *g.down
		return
	}
	r.Now = g.now().UnixMilli()
	g.send(r, response)
}

// send asks the module. If that fails, it denies and rebuilds the module, or else stops the guard.
func (g *Guard) send(r *wire.Request, response *wire.Response) {
	err := g.attempt(r, response)
	if err == nil {
		return
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	g.deny(r, response, wire.Denial(policy.GuardFailed, "the module failed ("+cause+"); try again"))
	if g.down != nil {
		return
	}
	if err = g.keeper.Rebuild(); err == nil && isOwed(r.Op) {
		err = g.attempt(r, new(wire.Response))
	}
	if err != nil {
		g.stopUnbuilt(err)
	}
}

// attempt sets response, unless the module fails.
func (g *Guard) attempt(r *wire.Request, response *wire.Response) error {
	message, err := g.codec.Encode(r)
	switch {
	case err != nil:
		g.deny(r, response, wire.Denial(policy.BadRequest, err.Error()))
		return nil
	case r.Audit:
		err = g.callLogged(r, message, response)
	default:
		_, err = g.keeper.Call(message, response)
	}
	if err != nil && errors.Is(err, engine.ErrTooLarge) {
		g.deny(r, response, wire.Denial(policy.Limit, "the request is over the limit of "+strconv.Itoa(abi.MaxRequest)+" bytes"))
		return nil
	}
	return err
}

// deny answers with a denial of the host's own, and logs it if the request is one to log.
func (g *Guard) deny(r *wire.Request, response *wire.Response, denial wire.Response) {
	if *response = denial; !r.Audit {
		return
	}
	if err := g.state.RecordDenial(r, response); err != nil {
		g.auditFailed(err, response)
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

func (g *Guard) stopUnbuilt(err error) {
	g.stop(policy.GuardFailed, "the module failed and could not be rebuilt, so the guard denies everything: "+err.Error())
}
