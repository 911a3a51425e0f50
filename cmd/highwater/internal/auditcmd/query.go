package auditcmd

import (
	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

// rowWriter is an output format of query.
type rowWriter interface {
	write(*trail.Row) error
	flush() error
}

func runQuery(c *command, args []string) error {
	f := newFilter(c.flags)
	asJSON := c.flags.Bool("json", false, "print a line of JSON for each row")
	asCSV := c.flags.Bool("csv", false, "print CSV")
	dirs, err := f.parse(c.flags, args)
	if err != nil {
		return err
	}
	if *asJSON && *asCSV {
		return cli.Usagef("give --json or --csv, not both")
	}
	logs, err := c.open(dirs)
	if err != nil {
		return err
	}
	var w rowWriter = &table{out: c.out, logs: logs}
	if *asJSON {
		w = jsonLines{c}
	} else if *asCSV {
		w = newSheet(c.out)
	}
	found := false
	o := trail.Options{Progress: c.progress.stage("reading"), Remember: trail.None}
	err = trail.Walk(logs, o, func(e *trail.Event) error {
		for _, row := range f.rows(e) {
			found = true
			if err := w.write(&row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !found {
		c.note("no decision matches")
	}
	return w.flush()
}

type jsonLines struct{ *command }

func (j jsonLines) write(row *trail.Row) error { return cli.JSON(j.out, row) }
func (jsonLines) flush() error                 { return nil }
