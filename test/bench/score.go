package main

import (
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/ingest"
)

// badRow is a row that StarRocks has refused, by the simulator's own record.
type badRow struct {
	ingest.Rejection
	// blocked means that every task which read it was rolled back. It is still in Kafka, so it is not owed.
	blocked bool
}

// heldBy reports whether a record has the row whole, with or without text around it. That needs every row of a
// scenario to differ. Of a row that was logged without its text, the first line of the reason is all there is to hold.
func (r badRow) heldBy(record string) bool {
	logged := r.RowText
	if logged == "" {
		logged, _, _ = strings.Cut(r.Message, "\n")
	}
	return strings.Contains(record, r.Source) || strings.Contains(record, logged)
}

// badRows lists each row once, however often it was read.
func badRows(job simcluster.Job) []badRow {
	var rows []badRow
	seen := map[ingest.Origin]bool{}
	add := func(r ingest.Rejection, blocked bool) {
		if !seen[r.Origin] {
			seen[r.Origin], rows = true, append(rows, badRow{r, blocked})
		}
	}
	for _, r := range job.Rejected() {
		add(r.Rejection, false)
	}
	for _, task := range job.Tasks {
		for _, r := range task.Rejected {
			add(r, true)
		}
		if task.Fatal != nil {
			add(*task.Fatal, true)
		}
	}
	return rows
}

// score is how well some stored records match the truth.
type score struct {
	rejected, logged int // rows that StarRocks rejected for good, and those of them with an entry in a log
	captured         int // rejected rows that a record holds
	lost             int // logged rows that none does
	duplicates       int // records beyond the first that hold one row
	garbled          int // records that hold no whole row
}

func judge(rows []badRow, records []string) score {
	var s score
	copies := make([]int, len(rows))
	for _, record := range records {
		held := false
		for i, row := range rows {
			if row.heldBy(record) {
				copies[i], held = copies[i]+1, true
			}
		}
		if !held {
			s.garbled++
		}
	}
	for i, row := range rows {
		s.duplicates += max(copies[i]-1, 0)
		if row.blocked {
			continue
		}
		s.rejected++
		s.captured += min(copies[i], 1)
		if row.Logged() {
			s.logged++
			s.lost += 1 - min(copies[i], 1)
		}
	}
	return s
}

// faults lists the promises that a score of srdlq's breaks. missing is the figure that srdlq itself reports.
func (s score) faults(missing int, owesEveryLog bool) []string {
	var faults []string
	if s.lost > 0 && owesEveryLog {
		faults = append(faults, fmt.Sprintf("%d of %d logged rows have no letter", s.lost, s.logged))
	}
	if s.duplicates > 0 {
		faults = append(faults, fmt.Sprintf("%d letters are duplicates", s.duplicates))
	}
	if s.garbled > 0 {
		faults = append(faults, fmt.Sprintf("%d letters hold no whole row", s.garbled))
	}
	if missing != s.rejected-s.captured {
		faults = append(faults, fmt.Sprintf("%d rows are missing, but coverage says %d", s.rejected-s.captured, missing))
	}
	return faults
}
