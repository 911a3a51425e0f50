// Package auditcmd is "highwater audit": the commands that read audit logs.
package auditcmd

import (
	"fmt"
	"io"
)

// Run runs the command that args name, and returns the exit status.
func Run(args []string, stdout, stderr io.Writer) int {
	_, _ = fmt.Fprintln(stderr, "usage: highwater audit verify|replay|query|why|report DIR")
	return 2
}
