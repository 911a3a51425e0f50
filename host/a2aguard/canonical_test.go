package a2aguard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func TestVectors(t *testing.T) {
	var vectors []struct {
		Name, Bytes, Digest string
		Covered             json.RawMessage
		Same                []json.RawMessage
	}
	data, err := os.ReadFile("testdata/digests.json")
	if err != nil || json.Unmarshal(data, &vectors) != nil || len(vectors) == 0 {
		t.Fatal("no vectors:", err)
	}
	for _, v := range vectors {
		for _, form := range append(v.Same, v.Covered) {
			payload, err := payloadOf(form)
			if err != nil || hex.EncodeToString(payload) != v.Bytes || fmt.Sprintf("%x", sha256.Sum256(payload)) != v.Digest {
				t.Errorf("%s: %s gave %x, %v", v.Name, form, payload, err)
			}
		}
	}
}

func payloadOf(form []byte) ([]byte, error) {
	var other struct {
		Request *a2a.SendMessageRequest
		Error   *struct{ Reason, Message string }

		GetTask         *a2a.GetTaskRequest
		CancelTask      *a2a.CancelTaskRequest
		SubscribeToTask *a2a.SubscribeToTaskRequest
	}
	if err := json.Unmarshal(form, &other); err != nil {
		return nil, err
	}
	switch {
	case other.Request != nil:
		request, err := openRequest(other.Request)
		return request.payload, err
	case other.GetTask != nil:
		return taskPayload(other.GetTask)
	case other.CancelTask != nil:
		return taskPayload(other.CancelTask)
	case other.SubscribeToTask != nil:
		return taskPayload(other.SubscribeToTask)
	}
	for _, kind := range kinds {
		if other.Error != nil && a2a.ErrorReason(kind) == other.Error.Reason {
			return errorPayload(bare(a2a.NewError(kind, other.Error.Message))), nil
		}
	}
	var response a2a.StreamResponse
	if err := json.Unmarshal(form, &response); err != nil {
		return nil, err
	}
	event, err := openEvent(response.Event)
	return event.payload, err
}
