package demo

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/srdlq/srdlq/internal/display"
)

// tally is what one job was sent, beside what SQL finds of it.
type tally struct {
	job  string
	sent batch

	loaded   int  // rows in the job's table
	open     int  // letters
	unlogged int  // rows reported missing because a log was full
	blocking int  // letters
	altered  int  // open letters that claim to hold a row's text, and hold none that was sent, or hold one again
	stalled  bool // as srdlq judges the job
}

func (s *scene) tallies() ([]tally, error) {
	var tallies []tally
	for _, job := range s.samples {
		t, err := s.tally(job)
		if err != nil {
			return nil, err
		}
		tallies = append(tallies, t)
	}
	return tallies, nil
}

func (s *scene) tally(job sample) (tally, error) {
	t := tally{job: job.fullName(), sent: s.sent[job.fullName()]}
	ofJob := fmt.Sprintf(" WHERE db_name = '%s' AND job_name = '%s'", job.db, job.job())
	var stalled int
	for query, n := range map[string]*int{
		"SELECT count(*) AS n FROM " + job.fullName():                                               &t.loaded,
		"SELECT count(*) AS n FROM dlq.letters" + ofJob + " AND status = 'open'":                    &t.open,
		"SELECT count(*) AS n FROM dlq.letters" + ofJob + " AND status = 'blocking'":                &t.blocking,
		"SELECT coalesce(sum(missing), 0) AS n FROM dlq.gaps" + ofJob + " AND cause = 'log_capped'": &t.unlogged,
		"SELECT count(*) AS n FROM dlq.jobs" + ofJob + " AND health = 'stalled'":                    &stalled,
	} {
		var err error
		if *n, err = s.count(query); err != nil {
			return t, err
		}
	}
	t.stalled = stalled > 0

	letters, err := s.cluster.Query("SELECT payload FROM dlq.letters" + ofJob + " AND status = 'open' AND payload_kind IN ('message', 'row')")
	unclaimed := slices.Clone(t.sent.bad)
	for _, letter := range letters {
		if i := slices.Index(unclaimed, letter["payload"]); i >= 0 {
			unclaimed = slices.Delete(unclaimed, i, i+1)
		} else {
			t.altered++
		}
	}
	return t, err
}

// count runs a query whose result is one number, named n.
func (s *scene) count(query string) (int, error) {
	rows, err := s.cluster.Query(query)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(rows[0]["n"])
}

// check says how the two sides differ, if they do.
func (t tally) check() error {
	switch good, bad, poison := len(t.sent.good), len(t.sent.bad), len(t.sent.poison); {
	case t.loaded != good:
		return fmt.Errorf("%s was sent %d good rows, but its table holds %d", t.job, good, t.loaded)
	case t.open+t.unlogged != bad:
		return fmt.Errorf("%s was sent %d bad rows, but %d are letters and %d are counted as never logged", t.job, bad, t.open, t.unlogged)
	case t.altered > 0:
		return fmt.Errorf("%s has %d letters that repeat a row or hold none that was sent", t.job, t.altered)
	case t.blocking != poison:
		return fmt.Errorf("%s was sent %d poison messages, but has %d blocking letters", t.job, poison, t.blocking)
	case t.stalled != (poison > 0):
		return fmt.Errorf("%s was sent %d poison messages, but srdlq says that stalled is %t", t.job, poison, t.stalled)
	}
	return nil
}

func checkAll(tallies []tally) error {
	var errs []error
	for _, t := range tallies {
		errs = append(errs, t.check())
	}
	return errors.Join(errs...)
}

func printTallies(out io.Writer, tallies []tally) {
	columns := []display.Column{{Title: "JOB"}}
	for _, title := range []string{"SENT GOOD", "LOADED", "SENT BAD", "LETTERS", "MISSING", "SENT POISON", "BLOCKING"} {
		columns = append(columns, display.Column{Title: title, Right: true})
	}
	table := display.NewTable(out, append(columns, display.Column{Title: "ADDS UP"})...)
	for _, t := range tallies {
		cells, verdict := []string{t.job}, "yes"
		for _, n := range []int{len(t.sent.good), t.loaded, len(t.sent.bad), t.open, t.unlogged, len(t.sent.poison), t.blocking} {
			cells = append(cells, strconv.Itoa(n))
		}
		if t.check() != nil {
			verdict = "NO"
		}
		table.Row(append(cells, verdict)...)
	}
	table.Flush()
}
