//go:build !unix

package servers

import "os/exec"

// startGroup has no process groups here: a command's children end when their standard input does.
func startGroup(*exec.Cmd) (end func(), err error) { return func() {}, nil }
