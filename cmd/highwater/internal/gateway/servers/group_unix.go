//go:build unix

package servers

import (
	"os"
	"syscall"
)

// killGroup ends what a launcher such as npx has left behind.
func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
