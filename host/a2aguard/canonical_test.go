package a2aguard

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"highwater.example/highwater/policy"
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
	}
	if err := json.Unmarshal(form, &other); err != nil {
		return nil, err
	}
	if other.Request != nil {
		request, err := openRequest(other.Request)
		return request.payload, err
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

func TestForgottenContextsAreRefusedAndMemoryIsBounded(t *testing.T) {
	var memory threads
	first, _ := memory.claim(nil, 0)
	memory.release(first, policy.Confidential)
	fill := func(from int) {
		for i := range generation {
			memory.addTask(a2a.TaskID(fmt.Sprint(from+i)), &thread{})
		}
	}
	fill(0)
	if _, taint, err := memory.find(&a2a.Message{ContextID: first.id}); taint != policy.Confidential {
		t.Fatalf("forgot too soon: %v, %v", taint, err)
	}
	fill(generation)
	if _, _, err := memory.find(&a2a.Message{ContextID: first.id}); err == nil || len(memory.old)+len(memory.recent) > 2*generation {
		t.Fatalf("%v, with %d ids", err, len(memory.old)+len(memory.recent))
	}
}

func TestAContextThatRoseSinceItWasLookedUpIsNotClaimed(t *testing.T) {
	var memory threads
	shared, _ := memory.claim(nil, 0)
	found, taint, _ := memory.find(&a2a.Message{ContextID: shared.id})
	memory.release(shared, policy.Restricted)
	if _, err := memory.claim(found, taint); err == nil {
		t.Fatal("claimed at a stale taint")
	}
}
