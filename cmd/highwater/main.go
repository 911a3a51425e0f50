// Command highwater sets up, checks and tests a Highwater project, and reads
// its audit logs. See docs/cli.md.
package main

import (
	"io"
	"os"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	if len(args) > 0 && args[0] == "audit" {
		return auditcmd.Run(args[1:], stdout, stderr)
	}
	cli.Linef(stderr, "usage: highwater audit ...")
	return cli.Usage
}
