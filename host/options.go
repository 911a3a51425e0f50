package host

import (
	"crypto"
	"log/slog"
	"time"

	"highwater.example/highwater/internal/statedir"
)

// Option adjusts a new [Guard].
type Option func(*options)

type options struct {
	moduleFile    *string
	pin, cacheDir string
	now           func() time.Time
	explain       bool
	observer      func(Decision)
	hostKey       crypto.Signer
	observeOnly   *slog.Logger

	stateDir           *string
	log                statedir.Options
	fsync, taskDigests bool
	needsStateDir      string // an option that was given and means nothing without one
}

// WithModuleFile runs the module in a file instead of the embedded one. It is
// refused unless its SHA-256, in hex, is the one given and its ABI is known.
func WithModuleFile(path, sha256 string) Option {
	return func(o *options) { o.moduleFile, o.pin = &path, sha256 }
}

// WithCacheDir keeps compiled code in dir instead of the user's cache folder;
// "" keeps none. The code is native, so a dir that others can write to is not used.
func WithCacheDir(dir string) Option { return func(o *options) { o.cacheDir = dir } }

// WithClock takes the time from now instead of [time.Now]. It must not call the guard.
func WithClock(now func() time.Time) Option { return func(o *options) { o.now = now } }

// WithExplain has each [Decision] and [Denial] list the checks behind it.
func WithExplain() Option { return func(o *options) { o.explain = true } }

// WithObserver calls observe with each decision, before its caller gets the
// answer and on that caller's goroutine.
func WithObserver(observe func(Decision)) Option { return func(o *options) { o.observer = observe } }

// WithHostKey gives the Ed25519 key that signs envelopes and receipts for
// calls between hosts. It never enters the module or the audit log.
func WithHostKey(key crypto.Signer) Option { return func(o *options) { o.hostKey = key } }

// WithObserveOnly turns enforcement OFF, for a first roll-out: what a session
// would be denied goes ahead, with a warning to log (nil means [slog.Default]).
// Taint is still tracked. Opening, resetting, calls between hosts (all that
// an accepted one does, too) and the guard's own failures are denied as ever.
func WithObserveOnly(log *slog.Logger) Option {
	if log == nil {
		log = slog.Default()
	}
	return func(o *options) { o.observeOnly = log }
}

// WithStateDir records every decision in dir before its caller gets the answer,
// and restores from dir the policy, certificates, revocations and taint. It
// makes dir if need be. One guard at a time may use it. See docs/state.md.
func WithStateDir(dir string) Option { return func(o *options) { o.stateDir = &dir } }

// WithFsync has each answer wait until its record is on the disk, so that it
// survives a loss of power too. Concurrent callers share one fsync.
func WithFsync() Option { return func(o *options) { o.fsync, o.needsStateDir = true, "WithFsync" } }

// WithCheckpointKey signs the audit log's checkpoints with an Ed25519 key that
// is kept elsewhere, instead of one in the state directory.
func WithCheckpointKey(key crypto.Signer) Option {
	return func(o *options) { o.log.Key, o.needsStateDir = key, "WithCheckpointKey" }
}

// WithCheckpointCopy passes the bytes of each new checkpoint to keep, which
// stores them out of this machine's reach. It runs on a goroutine of its own, so
// no decision waits for it. If slow, it skips to the newest. [Guard.Close] waits for the last.
func WithCheckpointCopy(keep func(checkpoint []byte)) Option {
	return func(o *options) { o.log.Copy, o.needsStateDir = keep, "WithCheckpointCopy" }
}

// WithTaskDigests replaces each task by its SHA-256 before the module sees it,
// so that its text reaches neither the state directory nor a chain record.
func WithTaskDigests() Option {
	return func(o *options) { o.taskDigests, o.needsStateDir = true, "WithTaskDigests" }
}

// WithSegmentSize sets the size at which the audit log goes on in a new file.
// The default is 16 MiB. A larger one slows the start.
func WithSegmentSize(bytes int64) Option {
	return func(o *options) { o.log.SegmentSize, o.needsStateDir = bytes, "WithSegmentSize" }
}
