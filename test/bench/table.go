package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/srdlq/srdlq/internal/display"
)

// table is a Markdown table. Its first columns are labels, and the rest figures.
type table struct {
	labels int
	rows   [][]string
}

func newTable(labels int, titles ...string) *table { return &table{labels, [][]string{titles}} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// print pads the cells, so that the table also reads as plain text.
func (t *table) print(w io.Writer, heading string) {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell), 3)
		}
	}
	line := func(cell func(column, width int) string) {
		for i, width := range widths {
			fmt.Fprintf(w, "| %s ", cell(i, width))
		}
		fmt.Fprintln(w, "|")
	}
	fmt.Fprintf(w, "\n### %s\n\n", heading)
	for n, row := range t.rows {
		line(func(i, width int) string {
			if i < t.labels {
				width = -width
			}
			return fmt.Sprintf("%*s", width, row[i])
		})
		if n > 0 {
			continue
		}
		line(func(i, width int) string {
			if i < t.labels {
				return strings.Repeat("-", width)
			}
			return strings.Repeat("-", width-1) + ":"
		})
	}
}

func count(n int) string { return display.Count(int64(n)) }

// share rounds down, so that only the whole is 100%.
func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%d%%", 100*part/whole)
}
