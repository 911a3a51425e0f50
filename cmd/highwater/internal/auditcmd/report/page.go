// Package report draws audit logs as one HTML page, with no script and no request for anything else.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"time"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
	"highwater.example/highwater/policy"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

const (
	maxText   = 400
	pageSteps = 12_000 // shared out among the conversations
	maxSteps  = 600    // of one conversation
)

// Scope says what the page is about.
type Scope struct {
	// Rows returns the rows that count. A conversation with one is drawn, as far as it is InTime.
	Rows     func(*trail.Event) []trail.Row
	InTime   func(time.Time) bool
	Filtered bool
}

// Page is a report.
type Page struct {
	survey
	Logs          []*trail.Log
	Conversations []*conversation
	Drawn         int
	Filtered      bool
}

// Build reads the logs twice: to pick the conversations, then to draw them.
func Build(logs []*trail.Log, scope Scope, stage func(name string) trail.Progress) (*Page, error) {
	p := &Page{Logs: logs, Filtered: scope.Filtered, survey: survey{byCode: map[policy.Code]int{}, ranks: map[name]rank{}}}
	err := trail.Walk(logs, trail.Options{Progress: stage("surveying"), Remember: trail.None}, func(e *trail.Event) error {
		for _, row := range scope.Rows(e) {
			p.add(e, &row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	names := p.best()
	picked, ids := map[name]*conversation{}, map[string]bool{}
	for _, n := range names {
		c := &conversation{ID: show(n.conversation), User: show(n.user), manyHosts: len(logs) > 1,
			budget: min(pageSteps/len(names), maxSteps), lanes: map[int]*lane{}}
		if picked[n], ids[n.conversation] = c, true; c.ID != "" {
			p.Conversations = append(p.Conversations, c)
		}
	}
	if p.Drawn = len(p.Conversations); picked[name{}] != nil {
		p.Conversations = append(p.Conversations, picked[name{}])
	}
	o := trail.Options{Progress: stage("drawing"), Remember: func(id string) bool { return ids[id] }}
	return p, trail.Walk(logs, o, func(e *trail.Event) error {
		c := picked[nameOf(e)]
		if c == nil || !scope.InTime(e.Record.Time) || c.ID == "" && e.Response.Allow {
			return nil
		}
		for _, row := range e.Rows() {
			c.add(e, &row)
		}
		return nil
	})
}

// Capped reports whether the page leaves out a conversation or a decision.
func (p *Page) Capped() bool {
	return p.Crowded || slices.ContainsFunc(p.Conversations, func(c *conversation) bool { return c.LeftOut()+c.Unlisted() > 0 })
}

// Write writes the page's HTML.
func (p *Page) Write(w io.Writer) error {
	digest := sha256.Sum256([]byte(style))
	page, err := template.New("page").Funcs(template.FuncMap{
		"style":       func() template.CSS { return template.CSS(style) },
		"styleDigest": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"show":        show,
		"when":        func(t time.Time) string { return t.Format("2006-01-02 15:04:05") },
		"levels": func() []policy.Level {
			return []policy.Level{policy.Public, policy.Internal, policy.Confidential, policy.Restricted}
		},
	}).Parse(layout)
	if err != nil {
		return err
	}
	return page.Execute(w, p)
}

// show makes a text short, and its invisible characters visible. The template escapes the rest.
func show(text string) string { return cli.Text(trail.Clip(text, maxText)) }
