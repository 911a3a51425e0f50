package abi

import (
	"encoding/binary"
	"math/bits"

	"highwater.example/highwater/policy"
)

// allowFrames holds a ready frame for each plain allow about a session. Each
// ends with the depth, if it has one, and the handle, which are filled in.
type allowFrames [4][4][2][2]*allowFrame

type allowFrame struct {
	bytes [128]byte
	tail  int // where the handle goes
}

const maxPlainDepth = 0x7f // one byte

// frame returns what writer.decision would have written, for an allow with a
// session, up to its details.
func (all *allowFrames) frame(d *policy.Decision) []byte {
	changed := 0
	if d.Changed {
		changed = 1
	}
	slot := &all[(d.Taint-1)&3][(d.ConversationTaint-1)&3][changed][min(d.Depth, 1)&1]
	if *slot == nil {
		*slot = newAllowFrame(*d)
	}
	f := *slot
	b, at := f.bytes[:], f.tail
	if d.Depth != 0 {
		b[at-len("\xa7session")-1] = byte(d.Depth)
	}
	if handle := d.Session; handle < 0x80 {
		b[at] = byte(handle)
	} else {
		power := bits.Len8(uint8(bits.Len64(handle)-1) / 8) // 1, 2, 4 or 8 bytes
		b[at] = 0xcc + byte(power)
		binary.BigEndian.PutUint64(b[at+1:], handle<<((64-8<<power)&63))
		at += 1 << power
	}
	b[0] = byte(at + 1 - 4)
	return b[:at+1]
}

//go:noinline
func newAllowFrame(d policy.Decision) *allowFrame {
	f := new(allowFrame)
	w := writer{f.bytes[:4]}
	d.Session, d.Details = 1, nil
	w.decision(&d)
	f.tail = len(w.b) - 1
	return f
}
