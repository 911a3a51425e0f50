package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"highwater.example/highwater/host"
	"highwater.example/highwater/host/mcpguard"
	"highwater.example/highwater/policy"
)

// idleTime is how long an unused conversation stays in memory. Its label is in the store.
const idleTime = time.Hour

// conversations is those in memory, by user.
type conversations struct {
	mu sync.Mutex
	of map[string]*conversation
}

// conversation is one user's root session, which all their requests share.
type conversation struct {
	usedAt time.Time // under the lock of [conversations]
	links  links

	mu       sync.Mutex
	session  *host.Session
	scope    host.Scope
	inFlight int
	quiet    chan struct{} // closed when inFlight is next zero
}

func (all *conversations) get(user string) *conversation {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := all.of[user]
	if c == nil {
		c = new(conversation)
		all.of[user] = c
	}
	c.usedAt = time.Now()
	return c
}

func (all *conversations) dropIdle() {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.of, func(_ string, c *conversation) bool {
		if time.Since(c.usedAt) < idleTime || !c.mu.TryLock() {
			return false
		}
		defer c.mu.Unlock()
		return c.inFlight == 0
	})
}

// callerOf returns who sent a request, and whose data they may hold. A user of "" opens nothing.
func (g *gateway) callerOf(req mcp.Request) (user string, scope host.Scope) {
	if !g.tokens {
		return g.user, g.scope
	} else if extra := req.GetExtra(); extra != nil && extra.TokenInfo != nil {
		return extra.TokenInfo.UserID, extra.TokenInfo.Scopes
	}
	return "", nil
}

// withSession runs work as the request's user. If work is denied only because the
// session has ended, as a reset ends it, it runs once more in a new one.
func (g *gateway) withSession(ctx context.Context, req mcp.Request, work func(*host.Session) error) error {
	user, scope := g.callerOf(req)
	c := g.conversations.get(user)
	open := func() (*host.Session, error) {
		return g.guard.Open(host.Conversation{Agent: g.agent, User: user, ID: g.conversationOf(user), Scope: &scope})
	}
	for first := true; ; first = false {
		session, err := c.enter(ctx, scope, open)
		if err != nil {
			return err
		}
		err = work(session.WithContext(ctx))
		revoked := errors.Is(err, policy.CertRevoked)
		if revoked {
			_, _ = session.Close() // only a new session can use a new certificate
		}
		ended := revoked || errors.Is(err, policy.ConversationReset) || errors.Is(err, policy.UnknownSession)
		if c.leave(session, ended); !first || !ended || errors.Is(err, mcpguard.ErrWithheld) {
			return err
		}
	}
}

// enter returns the session. That has one scope at a time, so a request with another waits its turn.
func (c *conversation) enter(ctx context.Context, scope host.Scope, open func() (*host.Session, error)) (session *host.Session, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.inFlight > 0 && !slices.Equal(scope, c.scope) {
		if c.quiet == nil {
			c.quiet = make(chan struct{})
		}
		quiet := c.quiet
		c.mu.Unlock()
		select {
		case <-quiet:
		case <-ctx.Done():
		}
		if c.mu.Lock(); ctx.Err() != nil {
			return nil, errors.New("highwater: the user's requests under a token with another scope have not ended; try again")
		}
	}
	if c.session == nil || !slices.Equal(scope, c.scope) {
		if c.session, err = open(); err != nil {
			return nil, err
		}
		c.scope = scope
	}
	c.inFlight++
	return c.session, nil
}

func (c *conversation) leave(session *host.Session, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ended && c.session == session {
		c.session = nil
	}
	if c.inFlight--; c.inFlight == 0 && c.quiet != nil {
		close(c.quiet)
		c.quiet = nil
	}
}
