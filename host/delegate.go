package host

import (
	"context"

	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Delegate runs work as the agent that caller invokes, and completes the callee
// however work ends: with a result, an error, a panic or runtime.Goexit. So the
// callee's taint always reaches the caller. It waits for work to return, which
// should heed ctx.
//
// If the completion is denied, the denial takes the place of work's result,
// error or panic value, since any of them may hold what the caller must not see.
func Delegate[T any](ctx context.Context, caller *Session, agent, task string, work func(context.Context, *Session) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	callee, err := caller.Invoke(agent, task)
	if err != nil {
		return result, err
	}
	defer func() {
		if denial := callee.Complete(); denial != nil {
			var zero T
			result, err = zero, denial
			if recover() != nil {
				panic(denial)
			}
		}
	}()
	return work(ctx, callee)
}

// Invoke asks to call another agent, and returns its session, which starts
// with this one's taint. task is a label for the chain record. The callee must
// be completed however it ends; [Delegate] sees to that.
func (s *Session) Invoke(agent, task string) (*Session, error) {
	return s.InvokeTainted(agent, task, 0)
}

// InvokeTainted is [Session.Invoke] for a callee that brings data of its own,
// such as a memory of earlier calls, classified as taint.
func (s *Session) InvokeTainted(agent, task string, taint policy.Level) (*Session, error) {
	var response wire.Response
	r := &wire.Request{Op: "invoke", Agent: agent, Task: task, Taint: taint}
	if s.decide(r, &response); response.Allow {
		return &Session{guard: s.guard, handle: response.Session, agent: agent, enforced: s.enforced}, nil
	}
	if err := s.enforce(r, newDenial(&response)); err != nil {
		return nil, err
	}
	return &Session{guard: s.guard, handle: s.handle, agent: agent, borrowed: true}, nil
}

// Complete ends a callee and all beneath it, and joins their taint into its
// caller's, even if denied. If denied, the caller must not see its result or error.
func (s *Session) Complete() error {
	if s != nil && s.borrowed {
		return nil
	}
	return s.ask(&wire.Request{Op: "complete"})
}
