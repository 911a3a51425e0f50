package host

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"highwater.example/highwater/policy"
)

// redirect makes the descriptor through which this process writes path lead to another file.
func redirect(t *testing.T, path, to string, flag int) {
	other, err := os.OpenFile(to, flag, 0)
	allowed(t, err)
	defer func() { allowed(t, other.Close()) }()
	path, err = filepath.EvalSymlinks(path)
	allowed(t, err)
	for _, link := range filesOf(t, "/proc/self/fd", "*") {
		fd, _ := strconv.Atoi(filepath.Base(link))
		if target, _ := os.Readlink(link); target == path && fd != int(other.Fd()) {
			allowed(t, syscall.Dup3(int(other.Fd()), fd, syscall.O_CLOEXEC))
			return
		}
	}
	t.Fatal(path, "is not open")
}

func TestAFailedWriteDeniesUntilTheDirectoryIsOpenedAgain(t *testing.T) {
	for name, breakIt := range map[string]func(t *testing.T, segment string) (mend func()){
		"disk full": func(t *testing.T, segment string) func() {
			redirect(t, segment, "/dev/full", os.O_WRONLY)
			return func() {}
		},
		"read-only": func(t *testing.T, segment string) func() {
			redirect(t, segment, segment, os.O_RDONLY)
			return func() {}
		},
		"fsync fails": func(t *testing.T, segment string) func() {
			redirect(t, segment, os.DevNull, os.O_WRONLY)
			return func() {}
		},
		"half a record fits": func(t *testing.T, segment string) func() {
			info, err := os.Stat(segment)
			allowed(t, err)
			var old syscall.Rlimit
			allowed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
			allowed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(info.Size()) + 100, Max: old.Max}))
			return func() { allowed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			first, dir := loggedGuard(t)
			allowed(t, first.Close())
			g := reopened(t, dir, WithFsync())
			root := openAs(t, g, "a")
			allowed(t, root.Tool("crm"))
			// With the checkpoint up to date, the next one to write is the next decision.
			snapshot, err := g.keeper.Snapshot()
			allowed(t, err)
			allowed(t, g.state.Rotate(0, snapshot))

			mend := breakIt(t, filesOf(t, dir, "audit-*")[2])
			_, err = root.Reset("u")
			mend()
			denied(t, err, policy.AuditFailed)
			denied(t, root.Output("chat"), policy.AuditFailed)
			hasTaint(t, root, policy.Restricted)
			if g.Close() == nil {
				t.Error("Close hides the failure")
			}
			hasTaint(t, openAs(t, reopened(t, dir), "a"), policy.Confidential)
			endsWith(t, dir, "tool ok", "open ok")
		})
	}
}

func TestAReadOnlyDirectory(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("permissions do not bind root")
	}
	first, dir := loggedGuard(t)
	allowed(t, first.Close())
	g := reopened(t, dir, WithSegmentSize(1))
	root := openAs(t, g, "a")
	allowed(t, os.Chmod(dir, 0o500))
	defer func() { allowed(t, os.Chmod(dir, 0o700)) }()
	var err error
	for i := 0; i < 100 && err == nil; i++ { // until it needs a new file
		err = root.Output("chat")
	}
	denied(t, err, policy.AuditFailed)
	_ = g.Close()
	refused(t, "permission denied", WithStateDir(dir))
}
