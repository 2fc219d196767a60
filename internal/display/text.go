// Package display turns text from the cluster into text for a terminal, on which it can move no cursor and hide nothing.
package display

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Safe writes control characters, invisible ones such as bidi overrides, and invalid UTF-8 as Go escapes.
func Safe(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if piece := text[:size]; unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(piece)
		} else {
			quoted := strconv.QuoteToASCII(piece)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// Clip is [Safe] cut to a number of terminal cells, with an ellipsis where it was cut.
func Clip(text string, width int) string {
	const bytesPerCell = 32 // no need to escape a megabyte to show its start
	long := len(text) > width*bytesPerCell
	if text = Safe(text[:min(len(text), width*bytesPerCell)]); !long && uniseg.StringWidth(text) <= width {
		return text
	}
	end := 0
	for clusters := uniseg.NewGraphemes(text); clusters.Next() && clusters.Width() < width; {
		width -= clusters.Width()
		_, end = clusters.Positions()
	}
	return text[:end] + "…"
}

// Fit returns text as valid UTF-8 of at most so many bytes, with an ellipsis where it was cut. It escapes nothing.
func Fit(text string, bytes int) string {
	const ellipsis = "…"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len(ellipsis)], "") + ellipsis
}

// Linef prints one line, made [Safe].
func Linef(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Safe(fmt.Sprintf(format, args...)))
}

// Count writes a number with commas.
func Count(n int64) string { return humanize.Comma(n) }

// Time writes a time in UTC, and nothing for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}

// Age writes a length of time in its largest sensible unit.
func Age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

var plainWord = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// ShellWord quotes text so that a POSIX shell reads it as one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
