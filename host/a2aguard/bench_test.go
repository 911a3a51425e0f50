package a2aguard_test

import (
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"highwater.example/highwater/policy"
)

// BenchmarkRoundTrip times one message and its reply over loopback. The
// difference between the two is what both guards and the binding add.
func BenchmarkRoundTrip(b *testing.B) {
	b.Run("guarded", func(b *testing.B) {
		w := newWorld(b, a2a.TransportProtocolJSONRPC)
		for b.Loop() {
			session := w.open("a", policy.Public)
			_, err := w.client.SendMessage(b.Context(), session, ask("reply"))
			w.ok(err)
			_, err = session.Close()
			w.ok(err)
		}
	})
	b.Run("plain", func(b *testing.B) {
		w := &world{TB: b}
		server := httptest.NewServer(a2asrv.NewJSONRPCHandler(w.unguarded()))
		defer server.Close()
		client, err := a2aclient.NewFromEndpoints(b.Context(), []*a2a.AgentInterface{a2a.NewAgentInterface(server.URL, a2a.TransportProtocolJSONRPC)})
		w.ok(err)
		for b.Loop() {
			_, err := client.SendMessage(b.Context(), ask("reply"))
			w.ok(err)
		}
	})
}
