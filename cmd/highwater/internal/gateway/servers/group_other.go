//go:build !unix

package servers

import (
	"os"
	"syscall"
)

// Without process groups, a command's children end when their standard input does.

func ownGroup() *syscall.SysProcAttr { return nil }

func killGroup(*os.Process) {}
