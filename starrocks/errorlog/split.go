package errorlog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Both limits keep the work per byte constant.
const (
	lookahead = 64 // lines like an entry's first that a row is followed through: more than a whole log has
	maxMarks  = 16 // places tried as the end of one message
)

// span is an entry's place in the text.
type span struct {
	reason        reason
	rowStart, end int
	hasRow        bool
	minEnd        int // the row repeats the value that its message quotes, so it reaches this far
	plausibility  int // that an entry starts here, and not more of the row before
}

// splitter cuts a text into entries.
type splitter struct {
	text string
	opts Options
	cuts []int // where an entry may start, and last the end of the text

	startsCache map[int]bool // by cut: the rows of many entries may be followed through one
}

// split returns the rejections in text, and the first failure that stands in place of a log.
func split(text string, opts Options) (spans []span, failure error) {
	p := splitter{text: text, opts: opts, cuts: findCuts(text), startsCache: map[int]bool{}}
	before := sure
	for i := 0; i < len(p.cuts)-1; {
		if err := fetchFailure(text[p.cuts[i]:p.cuts[i+1]]); err != nil {
			failure, before = cmp.Or(failure, err), sure
			i++
			continue
		}
		s := p.readMessage(i)
		s.plausibility = int(before) + p.credit(s)
		i, before = p.endOfRow(s, i+1)
		s.end = p.cuts[i]
		if s.reason.stage != endOfInput {
			spans = append(spans, s)
		}
	}
	return spans, failure
}

func findCuts(text string) []int {
	var cuts []int
	at, betweenLogs := 0, true
	for line := range strings.Lines(text) {
		failed := betweenLogs && fetchFailure(line) != nil
		if failed || strings.HasPrefix(line, entryMark) {
			cuts = append(cuts, at)
		}
		at += len(line)
		betweenLogs = failed || line == "\n" || line == "\r\n"
	}
	return append(cuts, len(text))
}

// credit is how much an entry looks like one that this task could have written.
func (p *splitter) credit(s span) int {
	r := s.reason
	isJSON := r.stage == jsonRow || r.stage == jsonOrAvro || r.stage == jsonCut || r.stage == jsonFatal
	switch {
	case !s.hasRow:
		return 0
	case p.opts.Committed && (r.stage == jsonFatal || r.stage == avroFatal),
		p.opts.Format == formatCSV && (isJSON || r.stage == avroFatal),
		p.opts.Format != formatCSV && p.opts.Format != "" && r.stage == csvRow:
		return 1
	case !r.known:
		return 2
	}
	return 4
}

// How well a place fits as the end of a message; the values add up.
const (
	fitsRow     = 1 // the row starts as this kind of row does
	fitsWording = 2
	fitsProof   = 4 // a length, a context line or the value's echo in the row confirms it
)

// readMessage finds where the message at cut i ends. That is the first row mark, unless the message quotes row data.
func (p *splitter) readMessage(i int) span {
	start, next := p.cuts[i]+len(entryMark), p.cuts[i+1]
	if s, ok := p.readByLength(start, next); ok {
		return s
	}
	reach, quotes := next, mayQuoteValue(p.text[start:next])
	if quotes {
		reach = p.cuts[min(i+maxMarks, len(p.cuts)-1)]
	}
	var best span
	bestFit, from := -1, start
	for range maxMarks {
		mark := p.findMark(from, reach)
		if mark < 0 || mark >= next && bestFit >= fitsRow+fitsWording {
			break
		}
		s, fit := p.tryMark(start, mark)
		// Running into what may be the next entry takes proof, which a fatal message has none of.
		allowed := mark < next || fit >= fitsProof || bestFit < 0 && fit == fitsRow+fitsWording && s.reason.stage == jsonFatal
		if allowed && fit > bestFit {
			best, bestFit = s, fit
		}
		if bestFit >= fitsProof || !quotes && (s.reason.known || !s.reason.isStatus) {
			break
		}
		from = mark + len(rowMark)
	}
	if bestFit < 0 {
		return span{reason: classify(strings.TrimRight(p.text[start:next], "\n")), rowStart: next}
	}
	return best
}

// readByLength reads the message that declares the length of the value that ends it.
func (p *splitter) readByLength(start, next int) (span, bool) {
	line, _, _ := strings.Cut(p.text[start:next], "\n")
	if !strings.HasPrefix(line, "The field (") {
		return span{}, false
	}
	r := classify(line)
	length, err := strconv.Atoi(r.length)
	valueStart := start + len(line) - len(r.value)
	// The row holds the value again, so it takes at most half of what is left.
	if err != nil || length < 0 || length > (len(p.text)-valueStart)/2 {
		return span{}, false
	}
	mark := valueStart + length
	if !strings.HasPrefix(p.text[mark:], rowMark+" ") || mark > p.cuts[min(p.cutAfter(start)+lookahead, len(p.cuts)-1)] {
		return span{}, false
	}
	s, _ := p.tryMark(start, mark)
	return s, true
}

func (p *splitter) findMark(from, to int) int {
	for from < to {
		i := strings.Index(p.text[from:to], rowMark)
		if i < 0 {
			break
		}
		from += i + len(rowMark)
		if from == len(p.text) || p.text[from] == ' ' || p.text[from] == '\n' {
			return from - len(rowMark)
		}
	}
	return -1
}

// cutAfter returns the first cut at or after a position.
func (p *splitter) cutAfter(position int) int {
	i, _ := slices.BinarySearch(p.cuts, position)
	return i
}

func (p *splitter) tryMark(start, mark int) (s span, fit int) {
	s = span{reason: classify(p.text[start:mark]), rowStart: mark + len(rowMark), hasRow: true}
	if strings.HasPrefix(p.text[s.rowStart:], " ") {
		s.rowStart++
	}
	r, firstEnd := s.reason, p.cuts[p.cutAfter(s.rowStart)]
	if startsAsRow(r.stage, p.text[s.rowStart:firstEnd]) {
		fit += fitsRow
	}
	if r.known {
		fit += fitsWording
	}
	proven := r.isStatus && r.hasContext
	if r.quotesValue && !r.isStatus {
		window := p.text[s.rowStart:min(len(p.text), firstEnd+max(0, len(r.value)-1))] // an echo must start in this entry
		emptyTuple := r.stage == tuple && !strings.HasPrefix(window, "[")
		if echo := strings.Index(window, r.value); echo >= 0 && !emptyTuple {
			s.minEnd, proven = s.rowStart+echo+len(r.value), true
		}
		if length, err := strconv.Atoi(r.length); err == nil {
			const shown = 100 // a longer string is cut, and "..." added
			proven = len(r.value) == length || length > shown && len(r.value) == shown+len("...")
		}
	}
	if proven {
		fit += fitsProof
	}
	return s, fit
}

func startsAsRow(s stage, row string) bool {
	if row == "" || row[0] == '\n' || strings.HasPrefix(row, metaMark) {
		return true
	}
	switch s {
	case jsonRow, jsonOrAvro:
		return row[0] == '{'
	case jsonFatal:
		return row[0] == '{' || row[0] == '[' || strings.HasPrefix(row, snippetMark)
	case tuple, chunkTuple, autoIncrement:
		return row[0] == '['
	}
	return true
}

// endOfRow returns the cut, from first on, at which the entry ends, and how sure that is.
func (p *splitter) endOfRow(s span, first int) (int, certainty) {
	last := len(p.cuts) - 1
	first = max(first, p.cutAfter(max(s.rowStart, s.minEnd)))
	if !s.hasRow {
		return first, unsure
	}
	read := p.rowReader(s, p.cuts[first])
	fallback := -1 // where the row ends if it is never whole
	for i := first; i <= last; i++ {
		c := read(p.text[s.rowStart:p.cuts[i]])
		if c < sure && i < last && !p.startsEntry(i) {
			continue
		}
		if c >= likely || c > open && fallback < 0 {
			return i, c
		}
		if fallback < 0 {
			fallback = i
		}
		if i-first >= lookahead {
			break
		}
	}
	return fallback, open
}

// startsEntry tells an entry from a line such as "Error: disk full" in a row.
func (p *splitter) startsEntry(i int) bool {
	starts, ok := p.startsCache[i]
	if !ok {
		from, to := p.cuts[i], p.cuts[i+1]
		starts = !strings.HasPrefix(p.text[from:], entryMark) || p.findMark(from, to) >= 0 || p.readMessage(i).hasRow
		p.startsCache[i] = starts
	}
	return starts
}

// limit merges the least plausible entries into the rows before them until at most n are left.
func limit(spans []span, n int) []span {
	if n <= 0 || len(spans) <= n {
		return spans
	}
	var counts [16]int
	for _, s := range spans[1:] {
		counts[s.plausibility]++
	}
	// Entries above the threshold stay, and the first few that are at it.
	threshold, room := len(counts)-1, n-1
	for ; counts[threshold] <= room; threshold-- {
		room -= counts[threshold]
	}
	kept := spans[:1]
	for _, s := range spans[1:] {
		switch {
		case s.plausibility > threshold:
			kept = append(kept, s)
		case s.plausibility == threshold && room > 0:
			kept = append(kept, s)
			room--
		default:
			kept[len(kept)-1].end = s.end
		}
	}
	return kept
}
