package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/srdlq/srdlq/collector"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an agent around a scripted collector. Its times count from its start, which synctest puts at midnight.
type rig struct {
	*Agent
	began   time.Time
	takes   time.Duration
	reports []collector.Report // those of the first cycles; the last repeats
	logged  bytes.Buffer

	starts                       []time.Duration
	abandoned, closed, leaseEnds time.Duration
}

func newRig(t *testing.T, schedule string, takes time.Duration, reports ...collector.Report) *rig {
	var s config.Schedule
	if err := s.UnmarshalText([]byte(schedule)); err != nil {
		t.Fatal(err)
	}
	r := &rig{began: time.Now(), takes: takes, reports: reports, closed: -1}
	r.Agent = &Agent{collector: r, schedule: s, log: zerolog.New(zerolog.SyncWriter(&r.logged)), keepLease: func(ctx context.Context) func() {
		var keeper sync.WaitGroup
		keeper.Go(func() {
			<-ctx.Done()
			r.leaseEnds = time.Since(r.began)
		})
		return keeper.Wait
	}}
	return r
}

func (r *rig) Cycle(ctx context.Context) collector.Report {
	r.starts = append(r.starts, time.Since(r.began))
	select {
	case <-time.After(r.takes):
	case <-ctx.Done():
		r.abandoned = time.Since(r.began)
	}
	if len(r.reports) == 0 {
		return collector.Report{Letters: len(r.starts)}
	}
	return r.reports[min(len(r.starts), len(r.reports))-1]
}

func (r *rig) Close(ctx context.Context) error {
	if ctx.Err() == nil {
		r.closed = time.Since(r.began)
	}
	return nil
}

func (r *rig) runFor(d time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return r.Run(ctx)
}

const ms, sec = time.Millisecond, time.Second

func TestCyclesStartAtOnceThenOnScheduleAndNeverOverlap(t *testing.T) {
	for _, c := range []struct {
		schedule    string
		takes, runs time.Duration
		want        []time.Duration
	}{
		{"@every 250ms", ms, 900 * ms, []time.Duration{0, 250 * ms, 500 * ms, 750 * ms}},
		{"@every 10s", 25 * sec, 61 * sec, []time.Duration{0, 30 * sec, 60 * sec}},
		{"TZ=UTC */5 * * * *", sec, 11 * time.Minute, []time.Duration{0, 300 * sec, 600 * sec}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, c.schedule, c.takes)
			if err := r.runFor(c.runs); err != nil || !slices.Equal(r.starts, c.want) {
				t.Errorf("%s: cycles at %v, %v; want %v", c.schedule, r.starts, err, c.want)
			}
		})
	}
}

func TestStoppingLetsTheCycleFinishWithinABoundThenReleasesTheLease(t *testing.T) {
	for _, c := range []struct{ takes, abandoned, closed time.Duration }{
		{5 * sec, 0, 5 * sec},
		{time.Hour, sec + drainTimeout, sec + drainTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "@every 2s", c.takes)
			err := r.runFor(sec)
			if err != nil || len(r.starts) != 1 || r.abandoned != c.abandoned || r.closed != c.closed || r.leaseEnds != c.closed {
				t.Errorf("cycles %v, abandoned %v, lease kept until %v, closed %v, %v; want %+v", r.starts, r.abandoned, r.leaseEnds, r.closed, err, c)
			}
		})
	}
}

func TestOnlyTheClustersFirstAnswerCanStopTheAgent(t *testing.T) {
	down, login := collector.Report{PollErr: starrocks.ErrUnreachable}, collector.Report{PollErr: starrocks.ErrLogin}
	for _, c := range []struct {
		reports []collector.Report
		want    error
	}{
		{[]collector.Report{login}, starrocks.ErrLogin},
		{[]collector.Report{down, down, login}, starrocks.ErrLogin},
		{[]collector.Report{{StoreErr: store.ErrIncompatible}}, store.ErrIncompatible},
		{[]collector.Report{{}, login}, nil},
		{[]collector.Report{down}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "@every 1s", ms, c.reports...)
			if err := r.runFor(time.Minute); !errors.Is(err, c.want) || r.closed < 0 {
				t.Errorf("%v gives %v, closed at %v", c.reports, err, r.closed)
			}
		})
	}
}

func TestAnOutageIsLoggedWhenItBeginsChangesAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := func(txn int) collector.Report { return collector.Report{StoreErr: fmt.Errorf("txn %d refused", txn)} }
		r := newRig(t, "@every 1s", ms, refused(1), refused(22), refused(3), collector.Report{StoreErr: errors.New("disk full")}, collector.Report{})
		if err := r.runFor(time.Minute); err != nil {
			t.Fatal(err)
		}
		lines := slices.Collect(strings.Lines(r.logged.String()))
		if len(lines) != 3 || !strings.Contains(lines[0], "txn 1") || !strings.Contains(lines[1], "disk full") || !strings.Contains(lines[2], `"after":"4s"`) {
			t.Errorf("logged:\n%s", &r.logged)
		}
	})
}

func TestASlowWorkerSkipsToTheNewestReportAndDelaysNoCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "@every 1s", ms)
		var seen []int
		r.workers = []Worker{AfterEachCycle(r.log, "slow", func(_ context.Context, report collector.Report) error {
			seen = append(seen, report.Letters)
			time.Sleep(3300 * ms)
			return errors.New("no luck")
		})}
		err := r.runFor(7500 * ms)
		if err != nil || len(r.starts) != 8 || !slices.Equal(seen, []int{1, 4, 7}) || strings.Count(r.logged.String(), "no luck") != 1 {
			t.Errorf("cycles %v, worker saw %v, %v; logged:\n%s", r.starts, seen, err, &r.logged)
		}
	})
}

type failingServer struct {
	Worker
	before, after *collector.Report
}

var errPortInUse = errors.New("port in use")

func (s *failingServer) Run(_ context.Context, feed *Feed) error {
	s.before, _ = feed.state()
	time.Sleep(1500 * ms)
	s.after, _ = feed.state()
	return errPortInUse
}

func TestAWorkerThatCannotRunStopsTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, server := newRig(t, "@every 1s", ms), &failingServer{}
		r.workers = []Worker{server}
		if err := r.runFor(time.Hour); !errors.Is(err, errPortInUse) || r.closed != 1500*ms || server.before != nil || server.after.Letters != 2 {
			t.Errorf("got %v, closed at %v, server %+v", err, r.closed, server)
		}
	})
}

func TestABacklogIsWorkedOffAtOnceUpToABound(t *testing.T) {
	more := collector.Report{More: true, Letters: 2}
	for _, c := range []struct {
		reports []collector.Report
		cycles  int
	}{
		{[]collector.Report{more, more, {Letters: 2}}, 3},
		{[]collector.Report{more}, 1 + maxFollowUps},
		{[]collector.Report{{More: true, Letters: 2, StoreErr: errPortInUse}}, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, worked := newRig(t, "@every 1h", ms, c.reports...), 0
			r.workers = []Worker{AfterEachCycle(r.log, "count", func(context.Context, collector.Report) error { worked++; return nil })}
			report, err := r.Collect(t.Context())
			if len(r.starts) != c.cycles || report.Letters != 2*c.cycles || worked != 1 || r.closed < 0 || !errors.Is(err, c.reports[0].StoreErr) {
				t.Errorf("collect: %d cycles, %d letters, %d works, %v; want %d cycles", len(r.starts), report.Letters, worked, err, c.cycles)
			}
			r = newRig(t, "@every 1h", ms, c.reports...)
			if err := r.runFor(time.Minute); err != nil || len(r.starts) != c.cycles {
				t.Errorf("run: %d cycles, %v; want %d", len(r.starts), err, c.cycles)
			}
		})
	}
}
