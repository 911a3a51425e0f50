package abi

import "highwater.example/highwater/policy"

func (r *reader) policy() *policy.Policy {
	p := new(policy.Policy)
	r.fields("owners? tools? channels? recipients? remote? limits?", func(name string) {
		switch name {
		case "owners":
			p.Owners = readTable(r, (*reader).names)
		case "tools":
			p.Tools = readTable(r, (*reader).tool)
		case "channels":
			p.Channels = readTable(r, (*reader).channel)
		case "recipients":
			p.Recipients = readTable(r, (*reader).level)
		case "remote":
			p.Remote = readTable(r, (*reader).remote)
		case "limits":
			p.Limits = new(policy.Limits)
			r.fields("invocations?", func(string) { p.Limits.Invocations = new(r.integer()) })
		}
	})
	return p
}

func (r *reader) tool() (t policy.Tool) {
	r.fields("integration action accepts returns requires_recipients? recipient_args?", func(name string) {
		switch name {
		case "integration":
			t.Integration = r.name()
		case "action":
			t.Action = r.name()
		case "accepts":
			t.Accepts = r.level()
		case "returns":
			t.Returns = r.level()
		case "requires_recipients":
			t.RequiresRecipients = r.boolean()
		case "recipient_args":
			t.RecipientArgs = r.names()
		}
	})
	return t
}

func (r *reader) channel() (c policy.Channel) {
	r.fields("level integration? requires_recipients?", func(name string) {
		switch name {
		case "level":
			c.Level = r.level()
		case "integration":
			c.Integration = string(r.identifier())
		case "requires_recipients":
			c.RequiresRecipients = r.boolean()
		}
	})
	return c
}

func (r *reader) remote() (remote policy.Remote) {
	r.fields("hosts without_receipt?", func(name string) {
		if name == "hosts" {
			remote.Hosts = r.names()
			return
		}
		word := r.identifier()
		if r.lenient {
			word = recase(word, 'A', 'a')
		}
		remote.WithoutReceipt = string(word)
	})
	return remote
}

func (w *writer) policy(p *policy.Policy) {
	o := w.object()
	writeTable(o, "owners", p.Owners, (*writer).texts)
	writeTable(o, "tools", p.Tools, (*writer).tool)
	writeTable(o, "channels", p.Channels, (*writer).channel)
	writeTable(o, "recipients", p.Recipients, (*writer).level)
	writeTable(o, "remote", p.Remote, (*writer).remote)
	if p.Limits != nil && p.Limits.Invocations != nil {
		o.key("limits").object().integer("invocations", *p.Limits.Invocations)
	}
}

func (w *writer) level(l policy.Level) { w.text(l.String()) }

func (w *writer) tool(t policy.Tool) {
	o := w.object()
	o.text("integration", t.Integration)
	o.text("action", t.Action)
	o.level("accepts", t.Accepts)
	o.level("returns", t.Returns)
	o.flag("requires_recipients", t.RequiresRecipients)
	if len(t.RecipientArgs) > 0 {
		o.texts("recipient_args", t.RecipientArgs)
	}
}

func (w *writer) channel(c policy.Channel) {
	o := w.object()
	o.level("level", c.Level)
	o.someText("integration", c.Integration)
	o.flag("requires_recipients", c.RequiresRecipients)
}

func (w *writer) remote(remote policy.Remote) {
	o := w.object()
	o.texts("hosts", remote.Hosts)
	o.someText("without_receipt", remote.WithoutReceipt)
}
