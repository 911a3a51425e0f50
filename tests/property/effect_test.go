package property

import (
	"bytes"
	"encoding/base64"
	"maps"
	"strings"
	"testing"

	"highwater.example/highwater/abi"
	. "highwater.example/highwater/policy"
	"highwater.example/highwater/tests/internal/drive"
	"highwater.example/highwater/tests/internal/state"
	"highwater.example/highwater/tests/internal/traffic"
)

// view is a snapshot, with its sessions by handle.
type view struct {
	rest     state.State // all but the trees
	sessions map[uint64]placed
}

type placed struct {
	SavedSession
	caller, root uint64
	tree         SavedTree
}

func read(snapshot []byte) view {
	machine, v := abi.NewMachine(), view{sessions: map[uint64]placed{}}
	if got := drive.Decode(machine.Restore(snapshot)[4:]); !got.Allow {
		panic(got.Reason)
	}
	machine.Save(&v.rest)
	for _, tree := range v.rest.Trees {
		path, root := []uint64{0}, uint64(0)
		for _, s := range tree.Sessions {
			if path = append(path[:s.Depth+1], s.Handle); root == 0 {
				root = s.Handle
			}
			if s.Handle != 0 {
				v.sessions[s.Handle] = placed{s, path[s.Depth], root, tree.SavedTree}
			}
		}
	}
	v.rest.Trees = nil
	return v
}

func (v view) raise(handle uint64, level Level) {
	root := v.sessions[handle].root
	for h, s := range v.sessions {
		if h == handle {
			s.Taint = max(s.Taint, level)
		}
		if s.root == root {
			s.tree.Taint = max(s.tree.Taint, level)
		}
		v.sessions[h] = s
	}
}

func (v view) end(handle uint64) Level {
	taint := v.sessions[handle].Taint
	delete(v.sessions, handle)
	for h, s := range v.sessions {
		if s.caller == handle {
			taint = max(taint, v.end(h))
		}
	}
	return taint
}

// deny applies all that docs/abi.md and docs/remote.md let a denial do.
func (v view) deny(r drive.Request, got drive.Response) {
	s, live := v.sessions[r.Session]
	switch {
	case r.Op == "open" && got.Code == Ceiling && got.Session != 0:
		v.raise(got.Session, r.Taint)
	case !live || got.Code == NoCaller || got.Code == NotAllowed:
	case r.Op == "observe" && !r.Withhold:
		v.raise(r.Session, r.Level)
	case r.Op == "complete":
		v.raise(s.caller, v.end(r.Session))
	case r.Op == "answer":
		v.end(r.Session)
	case r.Op == "batch":
		for i, result := range got.Results {
			if result.Allow {
				v.raise(r.Session, v.rest.Policy.Tools[r.Calls[i].Tool].Returns)
			}
		}
	case r.Op == "receive" && got.Final:
		v.raise(s.caller, max(v.end(r.Session), got.Taint))
	case r.Op == "receive" && got.Changed: // a valid receipt, whose taint counts
		s.Outbound.Part++
		v.sessions[r.Session] = s
		v.raise(r.Session, receiptTaint(r.Receipt))
		v.raise(s.caller, receiptTaint(r.Receipt))
	}
}

func receiptTaint(token string) Level {
	sign, _, _ := strings.Cut(token, ".")
	_, body, _ := bytes.Cut(drive.Must(base64.StdEncoding.DecodeString(sign)), []byte("\n"))
	return drive.Decode(body).Taint
}

func TestEffects(t *testing.T) {
	guard, replica := drive.Start(t), drive.Start(t)
	snapshot := guard.Snapshot()
	before := read(snapshot)
	play(t, traffic.All, *steps, func(r drive.Request) drive.Response {
		got, next := guard.Ask(r), guard.Snapshot()
		if !got.Changed {
			same(t, "the state stays unless changed is set", bytes.Equal(next, snapshot), true)
			return got
		}
		replica.Ask(r)
		after := read(next)
		taintNeverFalls(t, before, after)
		if !got.Allow {
			want := view{before.rest, maps.Clone(before.sessions)}
			want.deny(r, got)
			same(t, "what a denial changes", after, want)
		}
		snapshot, before = next, after
		return got
	})
	same(t, "replaying the changes rebuilds the state", bytes.Equal(replica.Snapshot(), snapshot), true)
}

func taintNeverFalls(t *testing.T, before, after view) {
	for handle, was := range before.sessions {
		// An ended session's taint is in its nearest caller that lives on.
		for handle != 0 && after.sessions[handle].Handle == 0 {
			handle = before.sessions[handle].caller
		}
		if is := after.sessions[handle]; handle != 0 && (is.Taint < was.Taint || is.tree.Taint < max(was.tree.Taint, is.Taint)) {
			t.Fatalf("taint fell from %+v to %+v", was, is)
		}
	}
}
