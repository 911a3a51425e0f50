package a2aguard

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/vmihailenco/msgpack/v5"
)

// opened is a private copy of a request or event, without its token.
type opened[T any] struct {
	value T
	token string
	// payload is what the token's digest covers.
	payload []byte
}

func openRequest(request *a2a.SendMessageRequest) (o opened[*a2a.SendMessageRequest], err error) {
	if request == nil || request.Message == nil {
		return o, errors.New("the request has no message")
	}
	if err := throughJSON(request, &o.value); err != nil {
		return o, err
	}
	o.token = takeToken(o.value.Message.Metadata)
	covered := *o.value
	covered.Tenant = "" // transports fill it in later
	o.payload, err = canonical(map[string]any{"request": covered})
	return o, err
}

// taskPayload is what the envelope of a request about one task covers. It leaves
// out the tenant, and a cancellation's metadata, which the SDK does not send over HTTP+JSON.
func taskPayload(request any) ([]byte, error) {
	var name string
	switch request.(type) {
	case *a2a.GetTaskRequest:
		name = "getTask"
	case *a2a.CancelTaskRequest:
		name = "cancelTask"
	case *a2a.SubscribeToTaskRequest:
		name = "subscribeToTask"
	}
	var covered map[string]any
	if err := throughJSON(request, &covered); err != nil {
		return nil, err
	}
	if covered == nil {
		return nil, errors.New("the request names no task")
	}
	delete(covered, "tenant")
	delete(covered, "metadata")
	return canonical(map[string]any{name: covered})
}

// sameStatus reports whether a peer could not tell two statuses apart.
func sameStatus(a, b *a2a.TaskStatus) bool {
	first, firstErr := canonical(a)
	second, secondErr := canonical(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func openEvent(event a2a.Event) (o opened[a2a.Event], err error) {
	var response a2a.StreamResponse
	if err := throughJSON(a2a.StreamResponse{Event: event}, &response); err != nil {
		return o, err
	}
	o.value, o.token = response.Event, takeToken(response.Meta())
	o.payload, err = canonical(response)
	return o, err
}

// throughJSON gives to what a peer would read if from were sent.
func throughJSON(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// canonical returns the byte form that docs/a2a.md defines.
func canonical(value any) ([]byte, error) {
	var tree any
	if err := throughJSON(value, &tree); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err := msgpack.NewEncoder(&out).SetSortMapKeys(true).Encode(normalize(tree, false))
	return out.Bytes(), err
}

// normalize settles what SDKs spell differently. Free-form JSON keeps its empty members.
func normalize(value any, freeForm bool) any {
	switch v := value.(type) {
	case float64:
		if v == 0 {
			return 0.0 // not -0
		}
	case []any:
		for i, item := range v {
			v[i] = normalize(item, freeForm)
		}
	case map[string]any:
		for name, member := range v {
			v[name] = normalize(member, freeForm || name == "metadata" || name == "data")
			if !freeForm && isUnset(name, v[name]) {
				delete(v, name)
			}
		}
	}
	return value
}

func isUnset(name string, value any) bool {
	switch name {
	case "text", "raw", "url", "data":
		return false // even when empty, it gives the part its kind
	case "role":
		return value == a2a.MessageRoleUnspecified.String()
	case "state":
		return value == a2a.TaskStateUnspecified.String()
	}
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return value == nil || value == "" || value == false
}
