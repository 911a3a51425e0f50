package auditcmd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/replay"
	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/host"
	"highwater.example/highwater/internal/document"
	"highwater.example/highwater/policy"
)

func runReplay(c *command, args []string) error {
	var path *string
	c.flags.Func("policy", "list the decisions that the policy in `FILE` would change", func(s string) error { path = &s; return nil })
	asJSON := c.flags.Bool("json", false, "print a line of JSON for each difference, then one that sums up")
	dirs, err := c.flags.Parse(args, 1, 1)
	var p *policy.Policy
	if err == nil && path != nil {
		p, err = readPolicy(*path)
	}
	if err != nil {
		return err
	}
	logs, err := c.open(dirs)
	if err != nil {
		return err
	}
	summary, err := replay.Run(logs[0], p, c.progress.stage("replaying"), func(d *replay.Difference) error {
		if *asJSON {
			return cli.JSON(c.out, d)
		}
		return c.showDifference(d, p != nil)
	})
	if err != nil {
		return err
	}
	if !*asJSON {
		c.showReplay(dirs[0], summary, p != nil)
	} else if err := cli.JSON(c.out, map[string]any{"summary": summary}); err != nil {
		return err
	}
	if summary.Differences > 0 {
		return cli.ErrReported
	}
	return nil
}

// readPolicy reads a policy file, or a project's, and checks that a guard takes it.
func readPolicy(path string) (*policy.Policy, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		project, err := document.FindProject(path)
		if err != nil {
			return nil, err
		}
		path = project.Policy
	}
	guard, err := host.New()
	if err != nil {
		return nil, err
	}
	defer func() { _ = guard.Close() }() // it has no log to fail on
	p, err := guard.ReadPolicy(path)
	if err != nil {
		return nil, err
	}
	if err := guard.Configure(p); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &p, nil
}

func (c *command) showDifference(d *replay.Difference, trial bool) error {
	logged, err := json.Marshal(d.Logged)
	if err != nil {
		return err
	}
	replayed, err := json.Marshal(d.Replayed)
	if err != nil {
		return err
	}
	format := "    %s is %s in the log, but the module gives %s"
	if trial {
		format = "    %s was %s, would be %s"
	}
	cli.Linef(c.out, "#%d  %s", d.Seq, headline(&d.Row))
	cli.Linef(c.out, format, d.Field, strings.Trim(string(logged), `"`), strings.Trim(string(replayed), `"`))
	if d.NewReason != "" {
		cli.Linef(c.out, "    %s", d.NewReason)
	}
	return nil
}

func (c *command) showReplay(dir string, s *replay.Summary, trial bool) {
	decisions := count(s.Replayed, "decision")
	switch {
	case trial:
		cli.Linef(c.out, "%s: the new policy makes %s in %s", dir, count(s.Differences, "change"), decisions)
	case s.Differences == 0:
		cli.Linef(c.out, "%s: OK: %s confirmed", dir, decisions)
	default:
		cli.Linef(c.out, "%s: FAILED: %s in %s; later ones may follow from the first", dir, count(s.Differences, "difference"), decisions)
	}
	if s.Unreached > 0 {
		cli.Linef(c.out, "  note: %s would not be reached, as their sessions would not be live", count(s.Unreached, "more decision"))
	}
	if s.Skipped > 0 {
		cli.Linef(c.out, "  note: %s changed nothing and cannot be sent again", count(s.Skipped, "denial"))
	}
	if s.OtherModule {
		cli.Linef(c.out, "  note: another build of the module wrote some or all of the log")
	}
}
