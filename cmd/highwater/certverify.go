package main

import (
	"fmt"

	"highwater.example/highwater/cmd/highwater/internal/cli"
)

func (a *app) certVerify(flags *cli.Flags, args []string) error {
	projectOf := projectFlag(flags)
	timeFlag(flags, &a.now)
	files, err := flags.Parse(args, 1, -1)
	if err != nil {
		return err
	}
	allOK := true
	for _, file := range files {
		dir, err := projectOf(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		ok, err := a.verifyFile(dir, file)
		if err != nil {
			return err
		}
		allOK = allOK && ok
	}
	return outcome(allOK, nil)
}

// verifyFile gives each file a guard of its own, so that two of one agent do not conflict.
func (a *app) verifyFile(dir, file string) (ok bool, err error) {
	in, err := inspect(dir, a.now)
	if err != nil {
		return false, err
	}
	c := in.certificate(file)
	if c != nil {
		in.passes(file, in.register(file, *c))
	}
	ok, lines := in.count("error") == 0, in.lines()
	if ok {
		lines = append(lines, fmt.Sprintf("%s: ok: %s, signed by %s under %s, valid until %s", file, c.AgentID, c.Owner.ID, in.project.Policy, c.ExpiresAt))
	}
	return ok, a.print(map[string]any{"file": file, "policy": in.project.Policy, "ok": ok, "findings": in.findings}, lines...)
}
