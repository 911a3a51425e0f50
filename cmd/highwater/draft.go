package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"time"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/cmd/highwater/internal/draft"
	"highwater.example/highwater/cmd/highwater/internal/gateway/servers"
)

func (a *app) draft(flags *cli.Flags, args []string) error {
	var logs []string
	file := flags.String("servers", "", "start the MCP servers in `FILE`, and ask what they offer")
	id := flags.String("agent", "assistant", "the `ID` of the agent that uses those servers (default: assistant)")
	wait := flags.Duration("timeout", time.Minute, "wait at most this `TIME` for the servers (default: 1m)")
	flags.Func("logs", "read the audit log in `DIR`, or those in its folders; may be repeated", func(dir string) error {
		logs = append(logs, dir)
		return nil
	})
	dirs, err := flags.Parse(args, 0, 1)
	if err != nil {
		return err
	} else if *file == "" && logs == nil {
		return cli.Usagef("give --servers, --logs or both")
	} else if *id == "" {
		return cli.Usagef("--agent needs an id")
	}
	dir := append(dirs, ".")[0]
	if err := checkVacant(dir, "policy.yaml", ownerKeyFile); err != nil {
		return fmt.Errorf("%w; name a new folder for the draft", err)
	}

	survey := draft.New()
	for _, log := range trail.Find(logs) {
		if err := survey.AddLog(log); err != nil {
			return fmt.Errorf("the log in %s: %w", log, err)
		}
	}
	if *file != "" {
		if err := surveyServers(survey, *file, *id, *wait); err != nil {
			return err
		}
	}
	if survey.Empty() {
		return errors.New("found no server, and no step that an agent took, to draft from")
	}
	return a.createProject(dir, "Next, decide each line marked GUESS, then in that folder: highwater check, then highwater analyze",
		func(publicKey string) (map[string]string, error) { return a.draftDocuments(survey, publicKey), nil })
}

func (a *app) draftDocuments(survey *draft.Survey, publicKey string) map[string]string {
	documents := map[string]string{"policy.yaml": survey.Policy(publicKey)}
	for _, c := range survey.Certificates() {
		c.CreatedAt, c.ExpiresAt = stamp(a.now), stamp(a.now.UTC().AddDate(0, 0, defaultDays))
		documents[draft.CertificateFile(c.AgentID)] = draft.Certificate(c, true)
	}
	return documents
}

// surveyServers fails if any server does, since a draft without it would look whole.
func surveyServers(survey *draft.Survey, file, id string, wait time.Duration) error {
	all, err := servers.Read(file)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	offers, faults := make([]*servers.Offer, len(all)), make([]error, len(all))
	var asked sync.WaitGroup
	for i, server := range all {
		asked.Go(func() { offers[i], faults[i] = server.Inspect(ctx) })
	}
	asked.Wait()
	if err := cmp.Or(faults...); err != nil {
		return fmt.Errorf(`%s: %w; mend it, or give it "disabled": true`, file, err)
	}
	for i, server := range all {
		survey.AddOffer(id, server.Prefix(), offers[i])
	}
	return nil
}
