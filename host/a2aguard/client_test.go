package a2aguard_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"highwater.example/highwater/host/a2aguard"
	"highwater.example/highwater/policy"
)

var stripTokens = replace("urn:highwater:a2a:v1", "other")

func TestTaintCrossesBothWays(t *testing.T) {
	onEachTransport(t, func(w *world) {
		said := w.task(w.open("a", policy.Confidential), ask("blog")).Artifacts[0].Parts[0].Text()
		w.equal(strings.HasPrefix(said, "highwater: write_down"), true)

		session := w.open("a", policy.Public)
		w.equal(w.task(session, ask("blog")).Artifacts[0].Parts[0].Text(), "<nil>")
		w.equal(session.Taint(), policy.Public)
		w.equal(w.task(session, ask("payroll")).Artifacts[0].Parts[0].Text(), secret)
		w.equal(session.Taint(), policy.Restricted)
	})
}

func TestTaintRisesBeforeEachPartIsShown(t *testing.T) {
	onEachTransport(t, func(w *world) {
		session, shown := w.open("a", policy.Public), ""
		for event, err := range w.client.SendStreamingMessage(w.Context(), session, ask("hello wait payroll")) {
			w.ok(err)
			if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
				if shown += update.Artifact.Parts[0].Text() + "@" + session.Taint().String() + " "; shown == "hello@PUBLIC " {
					w.proceed <- struct{}{}
				}
			}
		}
		w.equal(shown, "hello@PUBLIC "+secret+"@RESTRICTED ")
	})
}

func TestErrorsCarryTaint(t *testing.T) {
	onEachTransport(t, func(w *world) {
		unary, streamed := w.open("a", policy.Public), w.open("a", policy.Public)
		_, streamErr := w.stream(streamed, "throw")
		for _, err := range []error{w.failure(unary, ask("throw")), streamErr} {
			w.is(err, a2a.ErrInvalidParams)
			w.equal(strings.Contains(err.Error(), secret), true)
		}
		w.equal(unary.Taint(), policy.Restricted)
		w.equal(streamed.Taint(), policy.Restricted)
	})
}

func TestAResultAboveTheCallersCeilingNeverLeaves(t *testing.T) {
	onEachTransport(t, func(w *world) {
		w.editResponse = func(body string) string {
			w.equal(strings.Contains(body, secret), false)
			return body
		}
		session := w.open("c", policy.Public)
		w.withheld(w.failure(session, ask("leak")), policy.Ceiling)
		w.equal(session.Taint(), policy.Restricted)
		shown, err := w.stream(w.open("c", policy.Public), "leak")
		w.withheld(err, policy.Ceiling)
		w.equal(shown, "")
	})
}

func TestNothingLeavesWithoutTheCardAndTheGuard(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.withheld(w.failure(nil, ask("hello")), policy.UnknownSession)
	w.is(w.failure(w.open("a", policy.Public), &a2a.SendMessageRequest{}), a2a.ErrInvalidParams)
	w.client = w.dial("c")
	w.withheld(w.failure(w.open("a", policy.Confidential), ask("hello")), policy.Ceiling)
	_, err := w.stream(w.open("c", policy.Public), "hello")
	w.withheld(err, policy.Cycle)
	for _, listed := range [][]a2a.AgentExtension{nil, {{URI: a2aguard.Extension().URI}}, {{URI: "urn:example:x", Required: true}}} {
		w.card.Capabilities.Extensions = listed
		_, err := a2aguard.NewClient(w.Context(), "b", w.card)
		w.is(err, a2a.ErrExtensionSupportRequired)
	}
	w.equal(w.requests.Load(), int32(0))
}

func TestTokensStayOutOfSight(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.client = w.dial("b", a2aclient.WithConfig(a2aclient.Config{AcceptedOutputModes: []string{"text/plain"}}))
	request := ask("reply")
	request.Message.SetMeta("count", 1)
	result, err := w.client.SendMessage(w.Context(), w.open("a", policy.Public), request)
	w.ok(err)
	w.equal(result.(*a2a.Message).Parts[0].Text(), "map[count:1]")
	w.equal(len(result.Meta()), 0)
	w.equal(len(request.Message.Metadata), 1)
}

func TestAnswersWithoutAValidReceiptAreWithheld(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	for _, c := range []struct {
		text string
		edit func(string) string
		code policy.Code
	}{
		{"payroll", stripTokens, policy.ReceiptMissing},
		{"payroll", replace(secret, secret+"0"), policy.ReceiptInvalid},
		{"payroll", replace(`"text":"payroll"`, `"text":"history"`), policy.ReceiptInvalid},
		{"payroll", replace(`"metadata":{`, `"metadata":{"note":"",`), policy.ReceiptInvalid},
		{"payroll", replace(`"task":`, `"`+secret+`":`), policy.ReceiptMissing},
		{"throw", replace("highwaterReceipt", "other"), policy.ReceiptMissing},
		{"throw", replace(secret, secret+"0"), policy.ReceiptInvalid},
		{"throw", replace("-32602", "-32001"), policy.ReceiptInvalid},
	} {
		session := w.open("a", policy.Public)
		w.editResponse = c.edit
		w.withheld(w.failure(session, ask(c.text)), c.code)
		w.equal(session.Taint(), policy.Public)
	}
}

func TestAnErrorLosesWhatItsReceiptDoesNotCover(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.editResponse = replace(`"metadata":{`, `"metadata":{"note":"added",`)
	err := w.failure(w.open("a", policy.Public), ask("throw")).(*a2a.Error)
	w.equal(len(err.TypedDetails)+len(err.Details), 0)
}

func TestAStreamMustBeWholeAndInOrder(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	for _, c := range []struct {
		order []int
		shown string
		want  error
	}{
		{[]int{0, 1, 2}, "one@PUBLIC two@PUBLIC", io.ErrUnexpectedEOF},
		{nil, "", io.ErrUnexpectedEOF},
		{[]int{0, 2, 3}, "", policy.ReceiptInvalid},
		{[]int{0, 1, 1, 2, 3}, "one@PUBLIC", policy.ReceiptInvalid},
	} {
		w.editResponse = func(body string) (edited string) {
			events := slices.Collect(strings.SplitAfterSeq(body, "\n\n"))
			for _, i := range c.order {
				edited += events[i]
			}
			return edited
		}
		shown, err := w.stream(w.open("a", policy.Public), "one two")
		w.is(err, c.want)
		w.equal(shown, c.shown)
	}
}

func TestThePolicyCanCountAnAnswerAtTheCalleesCeiling(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	w.ok(w.caller.Configure(rules("ceiling")))
	w.editResponse = stripTokens
	shown, err := w.stream(w.open("a", policy.Public), "hello")
	w.ok(err)
	w.equal(shown, "hello@RESTRICTED")
	w.withheld(w.failure(w.open("c", policy.Public), ask("hello")), policy.Ceiling)

	w.editResponse = func(body string) string { return strings.SplitAfter(body, "\n\n")[0] }
	_, err = w.stream(w.open("a", policy.Public), "hello")
	w.is(err, io.ErrUnexpectedEOF)
}

func TestLocalCausesShowThroughADenial(t *testing.T) {
	w := newWorld(t, a2a.TransportProtocolJSONRPC)
	ctx, cancel := context.WithCancel(w.Context())
	cancel()
	_, err := w.client.SendMessage(ctx, w.open("a", policy.Public), ask("hello"))
	w.is(err, context.Canceled)
	w.withheld(err, policy.ReceiptMissing)

	w.server.Close()
	err = w.failure(w.open("a", policy.Public), ask("hello"))
	w.withheld(err, policy.ReceiptMissing)
	w.equal(strings.HasSuffix(err.Error(), "could not be reached"), true)
}
