package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// Go's runtime finds a function from a program counter through a table of
// 20-byte buckets. On Wasm each function has 16 of them, which all hold just
// its index, and the linker writes each as a data segment of its own: a tenth
// of the module, and over 30,000 segments for every runtime to read at start-up.
//
// fold puts a start function that counts in place of those segments. No code
// is touched, and sameMemory proves that the module begins as it did before.
const (
	bucketSize   = 20
	bucketsShift = 4 // 16 to a function
)

func fold(module []byte) ([]byte, error) {
	all := sections(module)
	body := func(id byte) cursor {
		return all[slices.IndexFunc(all, func(s section) bool { return s.id == id })].body
	}
	segments := readSegments(body(dataSection))
	start, buckets := findTable(segments)
	if buckets == 0 {
		return nil, errors.New("the function table is not where this Go release was expected to put it")
	}
	segments = slices.DeleteFunc(segments, func(s segment) bool {
		return start <= s.offset && s.offset+len(s.data) <= start+buckets*bucketSize
	})

	// The new type and function come last, so no index moves. Go imports only functions.
	types, imports, functions := body(typeSection), body(importSection), body(functionSection)
	newType, newFunction := types.number(), imports.number()+functions.number()

	folded := slices.Clone(module[:headerSize])
	for _, s := range all {
		switch s.id {
		case typeSection:
			s.body = withItem(s.body, []byte{0x60, 0, 0}) // func()
		case functionSection:
			s.body = withItem(s.body, appendNumber(nil, newType))
		case elementSection:
			folded = appendSized(append(folded, startSection), appendNumber(nil, newFunction))
		case codeSection:
			s.body = withItem(s.body, appendSized(nil, fillTable(start, buckets)))
		case dataSection:
			s.body = writeSegments(segments)
		}
		folded = appendSized(append(folded, s.id), s.body)
	}
	return folded, nil
}

// findTable returns the address of function 1's first bucket, and how many
// buckets from there hold what fillTable would write.
func findTable(segments []segment) (start, buckets int) {
	last := segments[len(segments)-1]
	memory := make([]byte, last.offset+len(last.data))
	for _, s := range segments {
		copy(memory[s.offset:], s.data)
	}
	bucket := func(i int) []byte {
		b := make([]byte, bucketSize)
		binary.LittleEndian.PutUint32(b, uint32(i>>bucketsShift+1))
		return b
	}
	var opening []byte
	for i := range 4 << bucketsShift {
		opening = append(opening, bucket(i)...)
	}
	start = bytes.Index(memory, opening)
	for start >= 0 && bytes.HasPrefix(memory[start+buckets*bucketSize:], bucket(buckets)) {
		buckets++
	}
	return start, buckets
}

// fillTable returns the code of: for i in 0..buckets { u32[start+20*i] = i>>4 + 1 }.
func fillTable(start, buckets int) []byte {
	var (
		oneLocal, loop, end   = []byte{1, 1, 0x7f}, []byte{0x03, 0x40}, []byte{opEnd}
		getI, teeI            = []byte{0x20, 0}, []byte{0x22, 0}
		add, mul, shift, less = []byte{0x6a}, []byte{0x6c}, []byte{0x76}, []byte{0x49}
		store, repeatIf       = []byte{0x36, 2, 0}, []byte{0x0d, 0}
	)
	return slices.Concat(oneLocal, loop,
		getI, i32Const(bucketSize), mul, i32Const(start), add,
		getI, i32Const(bucketsShift), shift, i32Const(1), add, store,
		getI, i32Const(1), add, teeI, i32Const(buckets), less, repeatIf,
		end, end)
}

// sameMemory instantiates both modules, and compares their memories before _initialize.
func sameMemory(before, after []byte) error {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	defer func() { _ = runtime.Close(ctx) }()
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)

	var memories [2][]byte
	for i, wasm := range [][]byte{before, after} {
		module, err := runtime.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions())
		if err != nil {
			return err
		}
		memories[i], _ = module.Memory().Read(0, module.Memory().Size())
	}
	if !bytes.Equal(memories[0], memories[1]) {
		return errors.New("folding changed the module's initial memory")
	}
	return nil
}
