package scenario

import (
	"cmp"
	"path/filepath"
	"time"

	"highwater.example/highwater/host"
)

// operation is what a step's op means. play returns the guard's verdict, or [unplayable].
type operation struct {
	fields string // as readFields takes them
	play   func(*player, *step) error
}

const expectations = " expect? expect_taint?"

var operations = map[string]operation{
	"open":      {"agent user conversation? task? taint? as?" + expectations, (*player).open},
	"invoke":    {"session agent task? taint? as?" + expectations, (*player).invoke},
	"complete":  {"session" + expectations, (*player).complete},
	"message":   {"session to" + expectations, (*player).message},
	"tool":      {"session tool recipients?" + expectations, (*player).tool},
	"batch":     {"session calls" + expectations, (*player).batch},
	"observe":   {"session level withhold?" + expectations, (*player).observe},
	"output":    {"session channel recipients?" + expectations, (*player).output},
	"reset":     {"session user as?" + expectations, (*player).reset},
	"close":     {"session" + expectations, (*player).close},
	"status":    {"session" + expectations, (*player).status},
	"chain":     {"session" + expectations, (*player).status},
	"revoke":    {"agent through? expect?", (*player).revoke},
	"register":  {"file expect?", (*player).register},
	"configure": {"file expect?", (*player).configure},
	"clock":     {"at? advance?", (*player).clock},
}

func (p *player) open(s *step) error {
	session, err := p.guard.Open(host.Conversation{Agent: s.agent, User: s.user, ID: cmp.Or(s.conversation, s.as), Task: s.task, Taint: s.taint})
	return p.name(s, session, err)
}

func (p *player) invoke(s *step) error {
	session, err := p.sessions[s.session].InvokeTainted(s.agent, s.task, s.taint)
	return p.name(s, session, err)
}

func (p *player) reset(s *step) error {
	session, err := p.sessions[s.session].Reset(s.user)
	return p.name(s, session, err)
}

// name gives a new session its name. After a denial the name means what it did before.
func (p *player) name(s *step, session *host.Session, verdict error) error {
	if verdict == nil {
		p.sessions[s.as] = session
	}
	return verdict
}

func (p *player) complete(s *step) error { return p.sessions[s.session].Complete() }

func (p *player) message(s *step) error { return p.sessions[s.session].Message(p.sessions[s.to]) }

func (p *player) tool(s *step) error { return p.sessions[s.session].Tool(s.tool, s.recipients...) }

func (p *player) output(s *step) error {
	return p.sessions[s.session].Output(s.channel, s.recipients...)
}

func (p *player) observe(s *step) error {
	if s.withhold {
		return p.sessions[s.session].Admit(s.level)
	}
	return p.sessions[s.session].Observe(s.level)
}

func (p *player) batch(s *step) error {
	calls := make([]host.ToolCall, len(s.calls))
	for i, call := range s.calls {
		calls[i] = host.ToolCall{Tool: call.tool, Recipients: call.recipients}
	}
	verdicts := p.sessions[s.session].Batch(calls...)
	for i, verdict := range verdicts {
		call := Outcome{Op: "tool", Subject: s.calls[i].subject()}
		call.setVerdict(verdict)
		call.compare(&s.calls[i])
		p.outcome.Calls = append(p.outcome.Calls, call)
	}
	return cmp.Or(verdicts...)
}

func (p *player) close(s *step) error {
	taint, err := p.sessions[s.session].Close()
	if err == nil {
		p.outcome.Taint = taint
	}
	return err
}

func (p *player) status(s *step) error {
	session := p.sessions[s.session]
	chain, err := session.Chain()
	if err != nil {
		return err
	}
	p.outcome.Taint, p.outcome.ConversationTaint = session.Taint(), session.ConversationTaint()
	if s.op == "chain" {
		p.outcome.Chain = &chain
	}
	return nil
}

func (p *player) revoke(s *step) error {
	if s.through.IsZero() {
		return p.guard.Revoke(s.agent)
	}
	return p.guard.RevokeThrough(s.agent, s.through.Time)
}

func (p *player) register(s *step) error {
	c, err := p.guard.ReadCertificate(p.resolve(s.file))
	if err != nil {
		return unplayable{err}
	}
	return p.guard.Register(c)
}

func (p *player) configure(s *step) error {
	policy, err := p.guard.ReadPolicy(p.resolve(s.file))
	if err != nil {
		return unplayable{err}
	}
	return p.guard.Configure(policy)
}

func (p *player) resolve(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(p.dir, file)
}

func (p *player) clock(s *step) error {
	if p.now = p.now.Add(s.advance); s.at != nil {
		p.now = *s.at
	}
	p.outcome.Subject = p.now.UTC().Format(time.RFC3339Nano)
	return nil
}
