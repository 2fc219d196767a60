package web

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The size of a chart's drawing, which the browser stretches. Its labels are HTML, so they keep their size.
const (
	chartParts  = 60
	partWidth   = 10
	chartHeight = 100
)

type chart struct {
	Bars  []bar
	Line  string // an SVG path along the tops of the bars
	Scale [3]string
	Times [3]string
	Empty bool
}

type bar struct {
	X         int
	Y, Height float64
	Title     string
}

// span is a period in chartParts equal parts.
type span struct {
	start time.Time
	step  time.Duration
}

func (s span) at(part int) time.Time { return s.start.Add(time.Duration(part) * s.step) }

func (s span) label(part int) string {
	if s.step*chartParts < 24*time.Hour {
		return s.at(part).Format("15:04")
	}
	return s.at(part).Format("Jan 2, 15:04")
}

// newChart draws one value for each part. The top of its scale is at least least.
func newChart(s span, values []float64, least float64, scale func(float64) string, title func(part int) string) chart {
	top := roundUp(max(slices.Max(values), least))
	c := chart{
		Scale: [3]string{scale(top), scale(top / 2), scale(0)}, Times: [3]string{s.label(0), s.label(chartParts / 2), "now"},
		Empty: slices.Max(values) == 0,
	}
	var line strings.Builder
	for i, v := range values {
		height := math.Ceil(v / top * chartHeight) // the least value still shows
		b := bar{X: i * partWidth, Y: chartHeight - height, Height: height, Title: s.label(i) + " UTC: " + title(i)}
		if i == 0 {
			fmt.Fprintf(&line, "M0 %g", b.Y)
		}
		fmt.Fprintf(&line, "V%gh%d", b.Y, partWidth)
		c.Bars = append(c.Bars, b)
	}
	c.Line = line.String()
	return c
}

// roundUp returns a round number whose half is round too.
func roundUp(v float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(v)))
	for _, digit := range []float64{1, 2, 4, 6, 8} {
		if v <= digit*unit {
			return digit * unit
		}
	}
	return 10 * unit
}

func sparkline(counts []int64) []bar {
	bars := make([]bar, len(counts))
	for i, n := range counts {
		height := max(math.Ceil(float64(n)/float64(max(slices.Max(counts), 1))*chartHeight), 5)
		bars[i] = bar{X: i * partWidth, Y: chartHeight - height, Height: height}
	}
	return bars
}
