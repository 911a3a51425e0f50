package trail

import (
	"encoding/json"
	"errors"

	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// Event is a record, and what the records before it add.
type Event struct {
	Log      *Log
	Record   *auditlog.Record
	Request  Request
	Response Response

	// Conversation and User are those of the host where the chain began, if its log is there.
	Conversation, User string
	// Session is the one that asked, or that was opened or accepted. Other is the
	// second that took part: a new callee or root, the caller, or a receiver. Either may be nil.
	Session, Other *Session
	// Ended lists the sessions that the record ended.
	Ended []*Session
	// ObserveOnly is set if the host was not enforcing denials.
	ObserveOnly bool

	// flow is the last step of the data that the request would move, if that is above PUBLIC.
	flow *Cause
	// returns is what the tools of the policy in force return.
	returns map[string]policy.Level
}

// Request holds the fields of a logged request that matter here.
type Request struct {
	Op                         string
	Session, To                uint64
	Agent, Task, Tool, Channel string
	Level, Taint               policy.Level
	Recipients                 []string
	Calls                      []wire.Call
	Policy                     *policy.Policy
	Key, Envelope, Receipt     string
}

// Response holds the fields of a response that matter here.
type Response struct {
	Allow             bool          `json:"allow"`
	Code              policy.Code   `json:"code"`
	Reason            string        `json:"reason"`
	Session           uint64        `json:"session"`
	Taint             policy.Level  `json:"taint"`
	ConversationTaint policy.Level  `json:"conversation_taint"`
	Final             bool          `json:"final"`
	Sign              string        `json:"sign"`
	Results           []wire.Result `json:"results"`
}

// IsDecision reports whether the record is one, and not a start or a later format's.
func (e *Event) IsDecision() bool { return e.Record.Type == auditlog.Decision }

func decode(l *Log, entry *auditlog.Entry) (*Event, error) {
	record, err := entry.Decode()
	if err != nil {
		return nil, err
	}
	e := &Event{Log: l, Record: record}
	if !e.IsDecision() {
		return e, nil
	}
	if err = json.Unmarshal(record.Request, &e.Request); !record.Replayable() {
		err = nil // what is left of a bad request may have any type
	}
	if err = errors.Join(err, json.Unmarshal(record.Response, &e.Response)); err != nil {
		return nil, entry.Damaged("the record is malformed: %v", err)
	}
	return e, nil
}
