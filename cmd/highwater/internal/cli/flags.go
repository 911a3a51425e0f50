package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
)

// The exit codes.
const (
	OK      = 0
	Failure = 1 // a finding, or the command could not do its work
	Usage   = 2
)

// ErrReported ends a command with [Failure] after it has printed its findings.
var ErrReported = errors.New("see the findings above")

// Flags is a flag set whose flags may stand before or after other arguments.
type Flags struct {
	*flag.FlagSet
	synopsis string
}

// NewFlags returns the flags of a command such as "cert sign". synopsis follows
// the name in its help, and may go on for more lines.
func NewFlags(name, synopsis string) *Flags {
	f := &Flags{flag.NewFlagSet(name, flag.ContinueOnError), synopsis}
	f.SetOutput(io.Discard)
	return f
}

// Parse returns the arguments that are not flags, of which there must be from
// least to most; a negative most means any number. "--" ends the flags.
func (f *Flags) Parse(args []string, least, most int) ([]string, error) {
	var positional []string
	for len(args) > 0 {
		if args[0] == "--" {
			positional = append(positional, args[1:]...)
			break
		}
		n := min(f.width(args[0]), len(args))
		if n == 0 {
			positional, args = append(positional, args[0]), args[1:]
			continue
		}
		if err := f.FlagSet.Parse(args[:n]); err != nil {
			return nil, usageError{err}
		}
		args = args[n:]
	}
	switch {
	case len(positional) < least:
		return nil, Usagef("an argument is missing")
	case most >= 0 && len(positional) > most:
		return nil, Usagef("unexpected argument %q", positional[most])
	}
	return positional, nil
}

// width says how many arguments the flag that starts with arg takes up, or 0 if arg is no flag.
func (f *Flags) width(arg string) int {
	if len(arg) < 2 || arg[0] != '-' {
		return 0
	}
	known := f.Lookup(strings.TrimLeft(arg, "-"))
	if known == nil {
		return 1
	}
	if b, ok := known.Value.(interface{ IsBoolFlag() bool }); ok && b.IsBoolFlag() {
		return 1
	}
	return 2
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that ends a command with [Usage].
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Exit reports how a command ended, and returns its exit code.
func (f *Flags) Exit(err error, stdout, stderr io.Writer) int {
	switch {
	case err == nil:
		return OK
	case errors.Is(err, flag.ErrHelp):
		f.help(stdout)
		return OK
	case errors.Is(err, ErrReported):
		return Failure
	}
	Linef(stderr, "highwater %s: %v", f.Name(), err)
	if errors.As(err, new(usageError)) {
		f.help(stderr)
		return Usage
	}
	return Failure
}

func (f *Flags) help(w io.Writer) {
	_, _ = fmt.Fprintf(w, "usage: highwater %s %s\n", f.Name(), f.synopsis)
	f.VisitAll(func(each *flag.Flag) {
		value, usage := flag.UnquoteUsage(each)
		Linef(w, "  %-24s %s", "--"+each.Name+" "+value, usage)
	})
}
