package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/srdlq/srdlq/internal/display"
)

// byteBar is a progress bar that appears with its first figures, and only on a terminal.
type byteBar struct {
	s     *session
	title string
	bar   *progressbar.ProgressBar
}

func (s *session) byteBar(title string) *byteBar { return &byteBar{s: s, title: title} }

func (b *byteBar) set(done, total int64) {
	if total <= 0 || !display.IsTerminal(b.s.Stderr) {
		return
	}
	if b.bar == nil || b.bar.GetMax64() != total {
		b.clear()
		b.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(b.s.Stderr), progressbar.OptionSetDescription(b.title),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	_ = b.bar.Set64(min(done, total)) // it only draws
}

func (b *byteBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}
