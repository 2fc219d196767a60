package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/srdlq/srdlq/internal/display"
)

// bar is a progress bar that appears with its first figures, and unless told otherwise only on a terminal.
type bar struct {
	out     io.Writer
	title   string
	unit    progressbar.Option
	visible bool
	drawn   *progressbar.ProgressBar
}

func (s *session) countBar(title string) *bar {
	return &bar{out: s.Stderr, title: title, unit: progressbar.OptionShowCount(), visible: display.IsTerminal(s.Stderr)}
}

func (s *session) byteBar(title string) *bar {
	b := s.countBar(title)
	b.unit = progressbar.OptionShowBytes(true)
	return b
}

func (b *bar) set(done, total int64) {
	if total <= 0 || !b.visible {
		return
	}
	if b.drawn == nil || b.drawn.GetMax64() != total {
		b.clear()
		b.drawn = progressbar.NewOptions64(total, progressbar.OptionSetWriter(b.out), progressbar.OptionSetDescription(b.title),
			b.unit, progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	_ = b.drawn.Set64(min(done, total)) // it only draws
}

func (b *bar) clear() {
	if b.drawn != nil {
		_ = b.drawn.Clear()
	}
}
