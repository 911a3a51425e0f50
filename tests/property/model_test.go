package property

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gowebpki/jcs"

	. "highwater.example/highwater/policy"
	"highwater.example/highwater/tests/internal/drive"
)

// model is the core of ABI 1 written as plainly as can be. It uses package
// policy's value types and none of its code.
type model struct {
	now      int64
	policy   Policy
	held     map[string]heldCertificate
	revoked  map[string]int64
	sessions map[uint64]*session
	handles  uint64
}

type heldCertificate struct {
	Certificate
	key string
}

func millis(text string) int64 { return drive.Must(time.Parse(time.RFC3339, text)).UnixMilli() }

// first returns the first denial that applies.
func first(codes ...Code) Code {
	for _, code := range codes {
		if code != OK {
			return code
		}
	}
	return OK
}

func when(applies bool, code Code) Code {
	if applies {
		return code
	}
	return OK
}

func (m *model) cert(c heldCertificate, wasRevoked bool) Code {
	through, listed := m.revoked[c.AgentID]
	return first(
		when(!slices.Contains(m.policy.Owners[c.Owner.ID], c.key), CertUntrusted),
		when(wasRevoked || listed && millis(c.CreatedAt) <= through, CertRevoked),
		when(m.now < millis(c.CreatedAt), CertNotYetValid),
		when(m.now >= millis(c.ExpiresAt), CertExpired))
}

func (m *model) agent(id string) Code {
	if c, known := m.held[id]; known {
		return m.cert(c, false)
	}
	return UnknownAgent
}

func signer(c Certificate, keys []string) string {
	var fields map[string]any
	drive.Must(0, json.Unmarshal(drive.Must(json.Marshal(c)), &fields))
	delete(fields, "signature")
	signed := append([]byte("highwater-cert-v1\n"), drive.Must(jcs.Transform(drive.Must(json.Marshal(fields))))...)
	raw := func(text string) []byte { return drive.Must(base64.StdEncoding.DecodeString(text[len("ed25519:"):])) }
	for _, key := range keys {
		if ed25519.Verify(raw(key), signed, raw(c.Signature)) {
			return key
		}
	}
	return ""
}

func (m *model) register(c Certificate) Code {
	keys := m.policy.Owners[c.Owner.ID]
	offered := heldCertificate{c, signer(c, keys)}
	held, known := m.held[c.AgentID]
	rival := known && (held.Owner.ID != c.Owner.ID || !reflect.DeepEqual(held.Certificate, c) && millis(held.CreatedAt) >= millis(c.CreatedAt))
	code := first(when(len(keys) == 0, CertUntrusted), when(offered.key == "", CertSignature), m.cert(offered, false), when(rival, CertConflict))
	if code == OK {
		m.held[c.AgentID] = offered
	}
	return code
}

func (m *model) revoke(id string, given *int64) {
	through := m.now
	held, known := m.held[id]
	if given != nil {
		through = *given
	} else if known {
		through = max(through, millis(held.CreatedAt))
	}
	m.revoked[id] = max(m.revoked[id], through)
	for _, s := range m.sessions {
		s.revoked = s.revoked || s.agent == id && millis(held.CreatedAt) <= through
	}
}

var (
	bareAddress = regexp.MustCompile(`^[A-Za-z0-9._+'-]+(@.*)$`)
	tag         = regexp.MustCompile(`\+.*@`)
)

func (m *model) listed(spelling string) Level {
	for listed, level := range m.policy.Recipients {
		if strings.EqualFold(listed, spelling) {
			return level
		}
	}
	return 0
}

func (m *model) recipient(address string) Level {
	level := m.listed(address)
	if parts := bareAddress.FindStringSubmatch(address); parts != nil && level == 0 {
		level = m.listed("*" + parts[1])
	}
	return min(cmp.Or(level, Public), cmp.Or(m.listed(tag.ReplaceAllString(address, "@")), Restricted))
}

func (m *model) writeDown(s *session, level Level, required bool, recipients []string) Code {
	if required && len(recipients) == 0 {
		level = Public
	}
	for _, address := range recipients {
		level = min(level, m.recipient(address))
	}
	return when(s.taint > level, WriteDown)
}

func (m *model) capability(s *session, integration, action string) Code {
	can := m.held[s.agent].Capabilities
	return when(!slices.Contains(can.Integrations, integration) || !slices.Contains(can.Actions, action), Capability)
}
