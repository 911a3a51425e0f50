package statedir

import (
	"bytes"
	"encoding/json"
	"fmt"

	"highwater.example/highwater/internal/auditlog"
	"highwater.example/highwater/internal/engine"
	"highwater.example/highwater/internal/wire"
	"highwater.example/highwater/policy"
)

// outcome is the part of a response that says what became of the state.
type outcome struct {
	Code              policy.Code  `json:"code"`
	Changed           bool         `json:"changed"`
	Session           uint64       `json:"session"`
	Taint             policy.Level `json:"taint"`
	ConversationTaint policy.Level `json:"conversation_taint"`
}

// restore takes in one line of the log's tail.
func (d *Dir) restore(e *auditlog.Entry) error {
	// Inside a string the quotes would be escaped, so this skips no change.
	if e.Line > 1 && !bytes.Contains(e.Bytes, []byte(`"changed":true`)) {
		return nil
	}
	record, err := e.Decode()
	if err != nil {
		return err
	}
	if record.Type == auditlog.Start {
		return d.restoreStart(record)
	}
	var logged outcome
	if err := json.Unmarshal(record.Response, &logged); err != nil {
		return e.Damaged("the response is malformed: %v", err)
	}
	if !logged.Changed {
		return nil
	}
	return d.repeat(e, record, logged)
}

func (d *Dir) restoreStart(start *auditlog.Record) error {
	snapshot, err := auditlog.ReadSnapshot(d.closed.dir, start)
	if err != nil {
		return err
	}
	if snapshot == nil && start.Seq > 1 {
		return fmt.Errorf("record %d starts a segment with no snapshot, so the state before it is lost", start.Seq)
	}
	keeper, err := engine.NewKeeper(d.module, snapshot)
	if err != nil {
		return err
	}
	if d.Keeper != nil {
		d.Keeper.Close()
	}
	d.Keeper = keeper
	return d.closed.open(start)
}

func (d *Dir) repeat(e *auditlog.Entry, record *auditlog.Record, logged outcome) error {
	message, err := record.Message()
	if err != nil {
		return e.Damaged("the request is malformed: %v", err)
	}
	var r wire.Response
	if _, err := d.Keeper.Call(message, &r); err != nil {
		return fmt.Errorf("repeating record %d: %w", e.Seq, err)
	}
	if got := (outcome{r.Code, r.Changed, r.Session, r.Taint, r.ConversationTaint}); got != logged {
		return e.Damaged("the request no longer has the logged outcome (%+v, not %+v); open and close the directory once with the module that wrote it, %s",
			got, logged, record.Module)
	}
	var request struct{ Op string }
	if err = json.Unmarshal(record.Request, &request); err == nil && endsTree(request.Op) {
		d.closed.note(record.Conversation, record.User, r.ConversationTaint)
	}
	return err
}
