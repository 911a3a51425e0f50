package auditcmd

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

// progress shows how far a long read has come: in place on a terminal, and elsewhere a line at a time.
type progress struct {
	w        io.Writer
	terminal bool
	now      func() time.Time
	due      time.Time
	shown    bool
}

const (
	quietStart    = time.Second
	terminalPause = 200 * time.Millisecond
	linePause     = 3 * time.Second
)

func newProgress(w io.Writer) *progress {
	file, ok := w.(*os.File)
	return &progress{w: w, terminal: ok && term.IsTerminal(int(file.Fd())), now: time.Now, due: time.Now().Add(quietStart)}
}

// stage returns the callback for one pass over the logs.
func (p *progress) stage(name string) trail.Progress {
	records := 0
	return func(done, total int64) {
		if records++; records%256 != 0 || p.now().Before(p.due) {
			return
		}
		line := cli.Text(fmt.Sprintf("%s: %d%%, %d records", name, 100*done/max(total, 1), records))
		if p.terminal {
			// The cursor goes back to the start, where clear expects it.
			line, p.due, p.shown = "\x1b[K"+line+"\r", p.now().Add(terminalPause), true
		} else {
			line, p.due = line+"\n", p.now().Add(linePause)
		}
		_, _ = io.WriteString(p.w, line)
	}
}

func (p *progress) clear() {
	if p.shown {
		p.shown = false
		_, _ = io.WriteString(p.w, "\x1b[K")
	}
}

// above is standard output. It clears the progress line first, and passes on
// only whole lines, so that the next progress line has a line to itself.
type above struct {
	progress *progress
	w        io.Writer
	rest     []byte
}

func (a *above) Write(b []byte) (int, error) {
	a.rest = append(a.rest, b...)
	end := bytes.LastIndexByte(b, '\n') + 1
	if end == 0 {
		return len(b), nil
	}
	a.progress.clear()
	_, err := a.w.Write(a.rest[:len(a.rest)-len(b)+end])
	a.rest = append(a.rest[:0], b[end:]...)
	return len(b), err
}
