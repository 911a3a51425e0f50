package auditcmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

// explanation is the output of why --json.
type explanation struct {
	trail.Row
	Trace []*trail.Cause `json:"trace"`
}

// recordName names a record as [place] shows it. Without a host, it is that record of any.
type recordName struct {
	host string
	seq  uint64
}

func (n *recordName) set(text string) (err error) {
	i := strings.LastIndexByte(text, '#')
	if n.seq, err = strconv.ParseUint(strings.TrimSpace(text[i+1:]), 10, 64); err != nil || n.seq == 0 {
		return errors.New("write a record's number, such as 42 or HOST#42")
	}
	n.host = text[:max(i, 0)]
	return nil
}

func (n *recordName) matches(e *trail.Event) bool {
	return n.seq == 0 || n.seq == e.Record.Seq && (n.host == "" || n.host == e.Log.Name)
}

func runWhy(c *command, args []string) error {
	f := newFilter(c.flags)
	var wanted recordName
	c.flags.Func("seq", "only the record `N`, or HOST#N; it may also follow the directories", wanted.set)
	asJSON := c.flags.Bool("json", false, "print a line of JSON for each denial")
	dirs, err := f.parse(c.flags, args)
	if err != nil {
		return err
	}
	if last := len(dirs) - 1; last > 0 && wanted.seq == 0 {
		if _, err := os.Stat(dirs[last]); err != nil && wanted.set(dirs[last]) == nil {
			dirs = dirs[:last]
		}
	}
	logs, err := c.open(dirs)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(logs, func(l *trail.Log) bool { return wanted.host == "" || wanted.host == l.Name }) {
		return cli.Usagef("no directory given is named %q", wanted.host)
	}
	f.denied = true
	found := 0
	err = trail.Walk(logs, trail.Options{Progress: c.progress.stage("reading"), Remember: f.remembers}, func(e *trail.Event) error {
		if e.Response.Allow || !wanted.matches(e) {
			return nil
		}
		for _, row := range f.rows(e) {
			x := &explanation{row, append([]*trail.Cause{}, e.Why(&row)...)}
			if found++; !*asJSON {
				c.explain(logs, x, found == 1)
			} else if err := cli.JSON(c.out, x); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil || found > 0:
	case wanted.seq != 0:
		err = fmt.Errorf("record %d is no denial that matches; highwater audit query --denied lists them", wanted.seq)
	default:
		c.note("no denial matches")
	}
	return err
}

func (c *command) explain(logs []*trail.Log, x *explanation, first bool) {
	if !first {
		cli.Linef(c.out, "")
	}
	cli.Linef(c.out, "%s  %s: %s", place(logs, x.Host, x.Seq), headline(&x.Row), string(x.Code))
	if x.Task != "" {
		cli.Linef(c.out, "  task: %s", trail.Clip(x.Task, maxCell))
	}
	cli.Linef(c.out, "  %s", denial(&x.Row))
	if len(x.Trace) == 0 {
		cli.Linef(c.out, "  no read in these logs led to it")
	}
	width := 0
	for _, step := range x.Trace {
		width = max(width, len(place(logs, step.Host, step.Seq)))
	}
	for i, step := range x.Trace {
		cli.Linef(c.out, "  %d. %-*s  %s  %s", i+1, width, place(logs, step.Host, step.Seq), step.Time.Format(clock), step.What)
	}
}
