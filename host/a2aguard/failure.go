package a2aguard

import (
	"cmp"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"highwater.example/highwater/host"
	"highwater.example/highwater/policy"
)

// receiptKey is where an error's receipt is, in the metadata of its ErrorInfo.
const receiptKey = "highwaterReceipt"

// kinds are the errors that every SDK and transport delivers with their
// metadata. Any other travels as an internal error.
var kinds = []error{
	a2a.ErrTaskNotFound, a2a.ErrTaskNotCancelable, a2a.ErrPushNotificationNotSupported, a2a.ErrUnsupportedOperation,
	a2a.ErrUnsupportedContentType, a2a.ErrInvalidAgentResponse, a2a.ErrExtensionSupportRequired,
	a2a.ErrInvalidParams, a2a.ErrInvalidRequest,
}

// bare cuts an error down to what a receipt covers: its kind and its text.
func bare(err error) *a2a.Error {
	kind := a2a.ErrInternalError
	for _, candidate := range kinds {
		if errors.Is(err, candidate) {
			kind = candidate
			break
		}
	}
	return a2a.NewError(kind, cmp.Or(err.Error(), kind.Error()))
}

func invalid(err error) error {
	return a2a.NewError(a2a.ErrInvalidParams, "highwater: "+err.Error())
}

func errorPayload(e *a2a.Error) []byte {
	payload, _ := canonical(map[string]any{"error": map[string]string{"reason": a2a.ErrorReason(e.Err), "message": e.Message}}) // strings always encode
	return payload
}

func withReceipt(e *a2a.Error, receipt string) error {
	if receipt == "" {
		return e
	}
	return e.WithErrorInfoMeta(map[string]string{receiptKey: receipt})
}

// receiptOf returns the receipt that came with an error, or "".
func receiptOf(err error) string {
	e, ok := errors.AsType[*a2a.Error](err)
	if !ok {
		return ""
	}
	metadata, _ := e.ErrorInfo().Value["metadata"].(map[string]string)
	return metadata[receiptKey]
}

// refusal is all that a caller learns of a denial: its code and its receipt.
func refusal(err error) error {
	code, receipt := policy.GuardFailed, ""
	if denial, ok := errors.AsType[*host.Denial](err); ok {
		code, receipt = denial.Code, denial.Receipt
	}
	kind := a2a.ErrInvalidRequest
	if code == policy.EnvelopeMissing {
		kind = a2a.ErrExtensionSupportRequired
	}
	return withReceipt(a2a.NewError(kind, "highwater: "+string(code)), receipt)
}
