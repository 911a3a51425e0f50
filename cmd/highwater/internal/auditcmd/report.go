package auditcmd

import (
	"bytes"
	"os"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/report"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

func runReport(c *command, args []string) error {
	f := newFilter(c.flags)
	path := c.flags.String("out", "report.html", "write the page to `FILE` (report.html), or with - to standard output")
	c.flags.StringVar(path, "o", *path, "the same as --out `FILE`")
	asJSON := c.flags.Bool("json", false, "print a line of JSON that sums up the page")
	dirs, err := f.parse(c.flags, args)
	if err != nil {
		return err
	}
	if *asJSON && *path == "-" {
		return cli.Usagef("--json and --out - would both write to standard output")
	}
	logs, err := c.open(dirs)
	if err != nil {
		return err
	}
	page, err := report.Build(logs, report.Scope{Rows: f.rows, InTime: f.inTime, Flags: f.flags(), Limits: report.DefaultLimits}, c.progress.stage)
	if err != nil {
		return err
	}
	if page.Capped() {
		c.note("the page leaves some out, and says where; narrow it with --conversation, --since or --until")
	}
	if *path == "-" {
		return page.Write(c.out)
	}
	var html bytes.Buffer
	if err := page.Write(&html); err != nil {
		return err
	}
	// Tasks can be classified, so the page is as private as the log.
	if err := os.WriteFile(*path, html.Bytes(), 0o600); err != nil {
		return err
	}
	if *asJSON {
		return cli.JSON(c.out, map[string]any{
			"file": *path, "conversations": page.Listed, "decisions": page.Decisions, "denials": page.Denials, "capped": page.Capped(),
		})
	}
	cli.Linef(c.out, "wrote %s: %s, %s", *path, count(page.Listed, "conversation"), count(page.Denials, "denial"))
	return nil
}
