package host

import (
	"crypto"
	"log/slog"
	"time"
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
// Taint is still tracked. Opening, resetting, calls between hosts and the
// guard's own failures are denied as ever.
func WithObserveOnly(log *slog.Logger) Option {
	if log == nil {
		log = slog.Default()
	}
	return func(o *options) { o.observeOnly = log }
}
