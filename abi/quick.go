package abi

import (
	"encoding/binary"

	"highwater.example/highwater/policy"
)

// In Wasm every call and every memory access is dear. So the requests that
// agents make most have a reader of their own, which takes eight bytes at a
// time and calls nothing. It only ever accepts: at anything else it gives way
// to the general reader, with which a test holds it in agreement.

// Keys with their headers, and operations without, as little-endian words.
const (
	wordOp      = 0xa2 | 'o'<<8 | 'p'<<16
	wordNow     = 0xa3 | 'n'<<8 | 'o'<<16 | 'w'<<24
	wordSession = 0xa7 | 's'<<8 | 'e'<<16 | 's'<<24 | 's'<<32 | 'i'<<40 | 'o'<<48 | 'n'<<56
	wordTool    = 0xa4 | opTool<<8
	wordChannel = 0xa7 | 'c'<<8 | 'h'<<16 | 'a'<<24 | 'n'<<32 | 'n'<<40 | 'e'<<48 | 'l'<<56
	wordAgent   = 0xa5 | 'a'<<8 | 'g'<<16 | 'e'<<24 | 'n'<<32 | 't'<<40
	wordTask    = 0xa4 | 't'<<8 | 'a'<<16 | 's'<<24 | 'k'<<32
	opTool      = 't' | 'o'<<8 | 'o'<<16 | 'l'<<24
	opOutput    = 'o' | 'u'<<8 | 't'<<16 | 'p'<<24 | 'u'<<32 | 't'<<40
	opInvoke    = 'i' | 'n'<<8 | 'v'<<16 | 'o'<<24 | 'k'<<32 | 'e'<<40
	opComplete  = 'c' | 'o'<<8 | 'm'<<16 | 'p'<<24 | 'l'<<32 | 'e'<<40 | 't'<<48 | 'e'<<56
	nonASCII    = 0x8080808080808080
)

// readQuickly reads tool, output, invoke or complete, if it has no optional
// field but task, and its strings are ASCII. It sets only the fields of r that
// the operation takes and this reader knows; nothing else may write to r.
func readQuickly(b []byte, r *policy.Request) bool {
	if len(b) == 0 || b[0]&0xf0 != 0x80 {
		return false
	}
	var seen, want fieldSet
	var task []byte
	at := 1
	for n := b[0] & 0x0f; n > 0; n-- {
		if len(b)-at < 9 { // the longest key and a tag
			return false
		}
		key := binary.LittleEndian.Uint64(b[at:])
		size := key&7 + 1 // if it is one of ours, which the switch below decides
		key = key << ((64 - 8*size) & 63) >> ((64 - 8*size) & 63)
		at += int(size)
		tag := b[at]
		at++

		var field fieldSet
		if key == wordNow || key == wordSession {
			number := uint64(tag)
			if tag >= 0x80 {
				width := 1 << (tag & 3)
				if tag&0xfc != 0xcc || len(b)-at < width || at+width < 8 {
					return false
				}
				at += width
				number = binary.BigEndian.Uint64(b[at-8:]) << ((64 - 8*width) & 63) >> ((64 - 8*width) & 63)
			}
			if number > maxInteger {
				return false
			}
			if key == wordNow {
				field, r.Now = fNow, int64(number)
			} else {
				field, r.Session = fSession, number
			}
		} else {
			length := int(tag - 0xa0)
			if tag == 0xd9 && at < len(b) {
				length = int(b[at])
				at++
			} else if length >= 32 {
				return false
			}
			end := at + length
			if length == 0 || end > len(b) || end < 8 {
				return false
			}
			last := binary.LittleEndian.Uint64(b[end-8:]) >> ((64 - 8*min(length, 8)) & 63)
			bits := last
			for i := at; i+8 < end; i += 8 {
				bits |= binary.LittleEndian.Uint64(b[i:])
			}
			if bits&nonASCII != 0 {
				return false
			}
			switch text := b[at:end:end]; {
			case key == wordTool:
				field, r.Tool = fTool, text
			case key == wordChannel:
				field, r.Channel = fChannel, text
			case key == wordAgent:
				field, r.Agent = fAgent, text
			case key == wordTask:
				field, task = fTask, text
			case key != wordOp:
				return false
			case length == 4 && last == opTool:
				field, r.Op, want = fOp, policy.OpTool, fTool
			case length == 6 && last == opOutput:
				field, r.Op, want = fOp, policy.OpOutput, fChannel
			case length == 6 && last == opInvoke:
				field, r.Op, want = fOp, policy.OpInvoke, fAgent
			case length == 8 && last == opComplete:
				field, r.Op = fOp, policy.OpComplete
			default:
				return false
			}
			at = end
		}
		if seen&field != 0 {
			return false
		}
		seen |= field
	}
	if want == fAgent {
		r.Task, seen = task, seen&^fTask
	}
	return at == len(b) && seen == fOp|fNow|fSession|want
}
