package ingest

import "fmt"

const (
	maxEntries        = 51 // StarRocks means 50, and is off by one
	maxScannerEntries = 50
)

// writeEntry appends to the error log, and returns the entry's number, or 0 if the log is full. Nothing is escaped.
func (l *load) writeEntry(message, rowText string) int {
	if l.entries == maxEntries {
		return 0
	}
	l.entries++
	l.result.ErrorLog = fmt.Appendf(l.result.ErrorLog, "Error: %s. Row: %s\n", message, rowText)
	return l.entries
}

// reject counts a row as filtered, and logs it if its stage wants to and the log has room.
func (l *load) reject(r Rejection, log bool) {
	if log {
		r.Entry = l.writeEntry(r.Message, r.RowText+r.Meta)
	}
	l.result.Truth.Rejected = append(l.result.Truth.Rejected, r)
}

// rejectScanned rejects a row that a scanner could not read.
func (l *load) rejectScanned(r Rejection) {
	l.scannerFiltered++
	l.reject(r, l.scannerFiltered <= maxScannerEntries)
}

// record writes a rejected record, which the caps of the error log do not affect.
func (l *load) record(origin Origin, message, raw string) {
	if limit := l.plan.RejectedRecordLimit; limit < 0 || len(l.result.Records) < limit {
		l.result.Records = append(l.result.Records, Record{Message: message, Raw: raw, Origin: origin})
	}
}
