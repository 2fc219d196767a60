package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/srdlq/srdlq/internal/redact"
	"github.com/srdlq/srdlq/internal/replay"
)

const keptReplays = 50

// replayTask is a trial or a replay, which goes on when its page is closed.
type replayTask struct {
	ID      string
	Query   query
	Options replay.Options
	Trial   bool

	Progress        replay.Progress
	Stopping, Ended bool
	Result          replay.Result
	Err             error

	stop     context.CancelFunc
	followed string // the replay that this trial has led to
}

// replays holds the latest tasks. The store's runs are the lasting record.
type replays struct {
	mu      sync.Mutex
	tasks   []*replayTask
	closed  bool
	working sync.WaitGroup
}

type replayWork func(context.Context, replay.Options) (replay.Result, error)

// start needs the lock.
func (rs *replays) start(t *replayTask, work replayWork) error {
	busy := 0
	for _, other := range rs.tasks {
		if !other.Ended {
			busy++
		}
	}
	if busy >= workAtOnce || rs.closed {
		return refusal{http.StatusTooManyRequests, fmt.Errorf("%d trials or replays are at work already: wait for one to end", busy)}
	}
	if len(rs.tasks) >= keptReplays {
		oldest := slices.IndexFunc(rs.tasks, func(t *replayTask) bool { return t.Ended })
		rs.tasks = slices.Delete(rs.tasks, oldest, oldest+1)
	}
	ctx, stop := context.WithCancel(context.Background())
	t.ID, t.stop = strings.ToLower(rand.Text()), stop
	rs.tasks = append(rs.tasks, t)
	opts := t.Options
	opts.Progress = func(p replay.Progress) {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		t.Progress = p
	}
	rs.working.Go(func() {
		defer stop()
		result, err := work(ctx, opts)
		rs.mu.Lock()
		defer rs.mu.Unlock()
		t.Result, t.Err, t.Ended = result, err, true
	})
	return nil
}

// with calls use for a task, under the lock.
func (rs *replays) with(id string, use func(*replayTask) error) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if i := slices.IndexFunc(rs.tasks, func(t *replayTask) bool { return t.ID == id }); i >= 0 {
		return use(rs.tasks[i])
	}
	return refusal{http.StatusNotFound, errors.New("this agent no longer knows that trial or replay. Runs lists every replay")}
}

func (rs *replays) pageOf(runID string) string {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if i := slices.IndexFunc(rs.tasks, func(t *replayTask) bool { return t.Progress.RunID == runID && !t.Ended }); i >= 0 {
		return "/replays/" + rs.tasks[i].ID
	}
	return ""
}

func (rs *replays) close() {
	rs.mu.Lock()
	rs.closed = true
	for _, t := range rs.tasks {
		t.stop()
	}
	rs.mu.Unlock()
	rs.working.Wait()
}

func (s *Server) replayWith(do func(replay.Replayer, context.Context, replay.Options) (replay.Result, error)) replayWork {
	return func(ctx context.Context, o replay.Options) (replay.Result, error) {
		pool := s.config.OpenKafka()
		defer pool.Close()
		result, err := do(replay.Replayer{Config: s.config, Store: s.store, Kafka: pool}, ctx, o)
		if s.covers(result.Job) {
			for i := range result.Reasons {
				result.Reasons[i].Message = redact.Mask
			}
		}
		return result, err
	}
}

// covers tries each dot of database.job as the divide, since a name may hold one.
func (s *Server) covers(fullName string) bool {
	for i, r := range fullName {
		if r == '.' && s.rules.Cover(fullName[:i], fullName[i+1:]) {
			return true
		}
	}
	return false
}

func readReplayOptions(form url.Values) (o replay.Options, err error) {
	o.JQ = strings.TrimSpace(form.Get("jq"))
	o.Method = replay.Method{
		Policy:     replay.Policy{IfNewer: strings.TrimSpace(form.Get("if-newer")), IfAbsent: form.Has("if-absent"), Overwrite: form.Has("overwrite")},
		AllowNulls: form.Has("allow-nulls"), Settings: replay.Settings(form.Get("settings")),
	}
	if text := form.Get("rate"); text != "" {
		if o.Rate, err = strconv.ParseFloat(text, 64); err != nil {
			return o, fmt.Errorf("the rate is %q, must be a number of letters a second", text)
		}
	}
	return o, nil
}

// startTrial leaves it to the trial to refuse its options, since the page of a trial has the form to mend them.
func (s *Server) startTrial(w http.ResponseWriter, r *http.Request) error {
	o, err := readReplayOptions(r.PostForm)
	if err != nil {
		return badRequest(err)
	}
	t := &replayTask{Options: o, Trial: true}
	if t.Query, t.Options.Filter, err = s.pin(r.Context(), r); err != nil {
		return err
	}
	s.replays.mu.Lock()
	defer s.replays.mu.Unlock()
	if err := s.replays.start(t, s.replayWith(replay.Replayer.Trial)); err != nil {
		return err
	}
	http.Redirect(w, r, "/replays/"+t.ID, http.StatusSeeOther)
	return nil
}

// startReplay executes exactly what a trial tried, and once, however often the button is pressed.
func (s *Server) startReplay(w http.ResponseWriter, r *http.Request) error {
	actor := s.actor(r)
	return s.replays.with(r.PathValue("id"), func(trial *replayTask) error {
		if !trial.Trial || !trial.Ended || trial.Err != nil || trial.Result.Loaded == 0 {
			return refusal{http.StatusConflict, errors.New("a replay needs a finished trial in which some letters load")}
		}
		if trial.followed == "" {
			t := &replayTask{Query: trial.Query, Options: trial.Options}
			t.Options.Expect, t.Options.Actor = trial.Result.Selected, actor
			t.Options.KeepGoing = r.PostForm.Has("keep-going")
			if err := s.replays.start(t, s.replayWith(replay.Replayer.Execute)); err != nil {
				return err
			}
			trial.followed = t.ID
		}
		http.Redirect(w, r, "/replays/"+trial.followed, http.StatusSeeOther)
		return nil
	})
}

func (s *Server) stopReplay(w http.ResponseWriter, r *http.Request) error {
	return s.replays.with(r.PathValue("id"), func(t *replayTask) error {
		t.Stopping = true
		t.stop()
		http.Redirect(w, r, "/replays/"+t.ID, http.StatusSeeOther)
		return nil
	})
}

// Stopped reports whether the task ended early because someone asked it to.
func (t replayTask) Stopped() bool { return t.Stopping && errors.Is(t.Err, context.Canceled) }

// NeedsOptions reports whether a trial should show its options, as the way on.
func (t replayTask) NeedsOptions() bool {
	return t.Err != nil && !t.Stopped() || t.Options.JQ != "" || t.Options.Method != replay.Method{} || t.Result.Failed > 0
}

func (s *Server) showReplay(w http.ResponseWriter, r *http.Request) error {
	if !s.isUnlocked(r) { // its filter and repair are what someone typed, and may quote a row
		return refusal{http.StatusForbidden, errors.New("a trial or replay is shown only where actions are unlocked. Runs lists every replay")}
	}
	var view replayTask
	if err := s.replays.with(r.PathValue("id"), func(t *replayTask) error { view = *t; return nil }); err != nil {
		return err
	}
	title := "Replay"
	if view.Trial {
		title = "Replay trial"
	}
	return s.render(w, r, http.StatusOK, "replay", title, view)
}
