package display

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

// Column describes a column of a [Table].
type Column struct {
	Title string
	Right bool // align as numbers are
	Width int  // clip cells to this many terminal cells; 0 leaves them whole
}

// Table aligns rows by their width on a terminal, which text/tabwriter does not know for CJK. Cells are made [Safe],
// and an empty one is shown as a dash. A table without rows prints nothing.
type Table struct {
	w       io.Writer
	columns []Column
	widths  []int
	rows    [][]string
	titled  bool
}

// heldRows bounds memory. A longer table is printed in pieces, whose columns can only widen.
const heldRows = 1000

// NewTable returns a table that must be flushed.
func NewTable(w io.Writer, columns ...Column) *Table {
	return &Table{w: w, columns: columns, widths: make([]int, len(columns))}
}

// Row adds one cell for each column.
func (t *Table) Row(cells ...string) {
	if !t.titled {
		t.titled = true
		titles := make([]string, len(t.columns))
		for i, column := range t.columns {
			titles[i] = column.Title
		}
		if strings.Join(titles, "") != "" {
			t.Row(titles...)
		}
	}
	row := make([]string, len(cells))
	for i, cell := range cells {
		if width := t.columns[i].Width; width > 0 {
			cell = Clip(cell, width)
		}
		row[i] = cmp.Or(Safe(cell), "-")
		t.widths[i] = max(t.widths[i], uniseg.StringWidth(row[i]))
	}
	if t.rows = append(t.rows, row); len(t.rows) >= heldRows {
		t.Flush()
	}
}

// Flush prints the rows so far.
func (t *Table) Flush() {
	for _, row := range t.rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", t.widths[i]-uniseg.StringWidth(cell))
			if t.columns[i].Right {
				row[i] = padding + cell
			} else if i < len(row)-1 {
				row[i] = cell + padding
			}
		}
		fmt.Fprintln(t.w, strings.Join(row, "  "))
	}
	t.rows = nil
}
