package auditcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"highwater.example/highwater/cmd/highwater/internal/auditcmd/trail"
	"highwater.example/highwater/cmd/highwater/internal/cli"
)

const (
	tableBlock = 1000 // rows that are aligned together
	maxColumn  = 48   // a longer cell pushes the rest of its own row aside
	maxCell    = 200
)

var tableHeader = [...]string{"RECORD", "TIME", "CONVERSATION", "USER", "AGENT", "ACTION", "TAINT", "CODE", "TASK"}

// table shows rows to people, each denial's reason on a line below it.
type table struct {
	out     io.Writer
	logs    []*trail.Log
	widths  [len(tableHeader)]int
	pending []tableRow
}

type tableRow struct {
	cells [len(tableHeader)]string
	below string
}

func (t *table) write(row *trail.Row) error {
	if t.widths[0] == 0 {
		t.add(tableRow{cells: tableHeader})
	}
	t.add(tableRow{[...]string{
		place(t.logs, row.Host, row.Seq), row.Time.Format(clock), row.Conversation, row.User,
		row.Who(), row.Action(), row.Taint(), string(row.Code), row.Task,
	}, remark(row)})
	if len(t.pending) < tableBlock {
		return nil
	}
	return t.flush()
}

func (t *table) add(row tableRow) {
	for i, cell := range row.cells {
		if tableHeader[i] != "ACTION" { // it holds the recipients
			cell = trail.Clip(cell, maxCell)
		}
		row.cells[i] = cli.Text(cmp.Or(cell, "-"))
		t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(row.cells[i]), maxColumn))
	}
	t.pending = append(t.pending, row)
}

func (t *table) flush() error {
	var b strings.Builder
	for _, row := range t.pending {
		last := len(row.cells) - 1
		for i, cell := range row.cells[:last] {
			fmt.Fprintf(&b, "%-*s  ", t.widths[i], cell)
		}
		b.WriteString(row.cells[last] + "\n")
		if row.below != "" {
			cli.Linef(&b, "%*s  %s", t.widths[0], "", row.below)
		}
	}
	t.pending = t.pending[:0]
	_, err := io.WriteString(t.out, b.String())
	return err
}
