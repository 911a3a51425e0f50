package abi

import (
	"strconv"

	"highwater.example/highwater/policy"
)

// request is a decoded request, and the buffers that the next one uses again.
type request struct {
	policy.Request
	spec        *opSpec
	seen, given fieldSet // seen counts nil values too
	in          reader
	recipients  [][]byte
}

// decode reads a message, and returns the denial if it is not a good request.
func (r *request) decode(message []byte) *policy.Verdict {
	r.read(message, false)
	if r.in.fault == nil {
		return nil
	}
	// Keys come in any order, so only now can we tell that a document was to
	// be read leniently, or that its wrong type is really a nesting past the limit.
	survey := reader{b: message}
	isParse := false
	for n := survey.mapLength(); n > 0 && survey.fault == nil; n-- {
		key := string(survey.text(maxName))
		if key == "op" && isText(survey.peek()) {
			isParse = string(survey.raw()) == "parse"
		} else if survey.skip(1); survey.within(key) && survey.fault.Code == policy.Limit {
			return survey.verdict()
		}
	}
	if isParse {
		r.read(message, true)
	}
	return r.in.verdict()
}

func (r *request) read(message []byte, lenient bool) {
	r.Request = policy.Request{}
	r.spec, r.seen, r.given, r.recipients = nil, 0, 0, r.recipients[:0]
	in := &r.in
	*in = reader{b: message}

	for n := in.mapLength(); n > 0; n-- {
		key := in.raw()
		field := fieldOf(key)
		switch {
		case field == 0:
			in.fail("unknown field " + strconv.Quote(string(key[:min(len(key), maxName)])))
			return
		case r.seen&field != 0:
			in.fail("given twice")
		case !in.null():
			in.lenient = lenient && field&(fPolicy|fCertificate) != 0
			r.value(field)
			in.lenient = false
			r.given |= field
		}
		r.seen |= field
		if in.fault != nil {
			in.within(field.first())
			return
		}
	}
	if in.end(); in.fault == nil {
		r.checkFields()
	}
	// A strict reading leaves a time as it is, but parse must tidy it.
	if !lenient && in.fault == nil && r.spec.local != nil && r.spec.name == "parse" {
		r.read(message, true)
	}
}

func (r *request) checkFields() {
	required := fOp | fNow
	if r.spec != nil {
		required |= r.spec.required
		r.Op = r.spec.op
	}
	if missing := required &^ r.given; missing != 0 {
		r.in.fail("missing")
		r.in.within(missing.first())
	} else if extra := r.seen &^ (required | r.spec.optional | fExplain | fAudit); extra != 0 {
		r.in.fail("not a field of " + r.spec.name)
		r.in.within(extra.first())
	}
}

func fieldOf(key []byte) fieldSet {
	// The commonest keys are found without a search.
	switch string(key) {
	case "op":
		return fOp
	case "now":
		return fNow
	case "session":
		return fSession
	case "tool":
		return fTool
	case "channel":
		return fChannel
	case "agent":
		return fAgent
	case "task":
		return fTask
	case "audit":
		return fAudit
	}
	for i, name := range &fieldNames {
		if name == string(key) {
			return 1 << i
		}
	}
	return 0
}

func (r *request) value(field fieldSet) {
	in := &r.in
	switch field {
	case fOp:
		r.spec = in.op()
	case fNow:
		r.Now = int64(in.integer())
	case fExplain:
		r.Explain = in.boolean()
	case fAudit:
		r.Audit = in.boolean()
	case fSession:
		r.Session = in.integer()
	case fTo:
		r.To = in.integer()
	case fAgent:
		r.Agent = in.text(maxName)
	case fUser:
		r.User = in.identifier()
	case fStoredUser:
		r.StoredUser = in.identifier()
	case fConversation:
		r.Conversation = in.identifier()
	case fTask:
		r.Task = in.text(maxTask)
	case fTaint:
		r.Taint = in.level()
	case fLevel:
		r.Level = in.level()
	case fWithhold:
		r.Withhold = in.boolean()
	case fTool:
		r.Tool = in.text(maxName)
	case fChannel:
		r.Channel = in.text(maxName)
	case fRecipients:
		r.Recipients = r.readRecipients()
	case fCalls:
		r.readCalls()
	case fPolicy:
		r.Policy = in.policy()
	case fCertificate:
		r.Certificate = in.certificate()
	case fThrough:
		r.Through = new(int64(in.integer()))
	case fKey:
		r.Key = in.text(maxName)
	case fID:
		r.ID = in.hex(idSize)
	case fDigest:
		r.Digest = in.hex(digestSize)
	case fEnvelope:
		r.Envelope = decodeEnvelope(in.text(MaxRequest))
	case fReceipt:
		r.Receipt = decodeReceipt(in.text(MaxRequest))
	case fFinal:
		r.Final = in.boolean()
	case fDurable:
		r.Durable = in.boolean()
	}
}

func (r *reader) op() *opSpec {
	name := r.raw()
	for i := range opSpecs {
		if opSpecs[i].name == string(name) {
			return &opSpecs[i]
		}
	}
	r.fail("unknown operation " + strconv.Quote(string(name[:min(len(name), maxName)])))
	return nil
}

// identifier reads a name for which an empty string can only be a mistake,
// such as a conversation id that all users would then share.
func (r *reader) identifier() []byte {
	text := r.text(maxName)
	if len(text) == 0 {
		r.fail("must not be empty")
	}
	return text
}

func (r *request) readRecipients() [][]byte {
	start, n := len(r.recipients), r.in.listLength(maxRecipients)
	if start+n > maxRecipients {
		r.in.pastLimit(maxRecipients, "recipients in one request")
		return nil
	}
	for range n {
		r.recipients = append(r.recipients, r.in.text(maxName))
	}
	return r.recipients[start:]
}

func (r *request) readCalls() {
	r.Calls = make([]policy.Call, r.in.listLength(maxCalls))
	for i := range r.Calls {
		r.in.fields("tool recipients?", func(name string) {
			if name == "tool" {
				r.Calls[i].Tool = r.in.text(maxName)
			} else {
				r.Calls[i].Recipients = r.readRecipients()
			}
		})
	}
}
