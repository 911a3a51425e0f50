package auditlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"highwater.example/highwater/abi"
)

// CheckpointFile is the name of a directory's latest checkpoint.
const CheckpointFile = "checkpoint.json"

var segmentPattern = regexp.MustCompile(`^audit-(\d{16})\.jsonl$`)

func segmentName(seq uint64) string  { return fmt.Sprintf("audit-%016d.jsonl", seq) }
func snapshotName(seq uint64) string { return fmt.Sprintf("snapshot-%016d.bin", seq) }

type segment struct {
	first uint64
	size  int64
}

// listSegments returns the directory's segments, oldest first.
func listSegments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var segments []segment
	for _, entry := range entries {
		if match := segmentPattern.FindStringSubmatch(entry.Name()); match != nil {
			first, _ := strconv.ParseUint(match[1], 10, 64) // 16 digits fit
			segments = append(segments, segment{first: first})
		}
	}
	return segments, nil
}

// ReadSnapshot returns the state from which a start record's segment goes on,
// after checking its digest, or nil if the module starts blank.
func ReadSnapshot(dir string, start *Record) ([]byte, error) {
	if start.Snapshot == nil {
		return nil, nil
	}
	var state bytes.Buffer
	if err := copySnapshot(&state, dir, start); err != nil {
		return nil, err
	}
	return state.Bytes(), nil
}

func copySnapshot(to io.Writer, dir string, start *Record) error {
	at := Position{File: snapshotName(start.Seq), Seq: start.Seq}
	if start.Snapshot.File != at.File {
		return Position{segmentName(start.Seq), 1, start.Seq}.Damaged("it names the snapshot %q, not %s", start.Snapshot.File, at.File)
	}
	file, err := os.Open(filepath.Join(dir, at.File))
	if errors.Is(err, fs.ErrNotExist) {
		return at.Damaged("the snapshot is missing")
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(sum, to), io.LimitReader(file, abi.MaxSnapshot+1)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != start.Snapshot.SHA256 {
		return at.Damaged("the snapshot is not the one that the record names")
	}
	return nil
}
