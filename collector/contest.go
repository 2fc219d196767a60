package collector

import (
	"math/bits"
	"slices"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

// claim is a task whose rows may or may not be among a window's rejected rows.
type claim struct {
	task    *task
	rows    int64           // at least
	capped  bool            // it may have more
	first   string          // the fingerprint of its first entry
	prints  map[string]bool // those of all its entries, which a retry repeats
	doubted bool            // it may have been rolled back
}

func (c claim) overlaps(other claim) bool {
	for fingerprint := range c.prints {
		if other.prints[fingerprint] {
			return true
		}
	}
	return false
}

// contest is the claims on the rows that some windows leave unexplained.
type contest struct {
	windows []*window
	claims  []claim
}

func (c *contest) add(claim claim, windows []*window) {
	c.claims = append(c.claims, claim)
	for _, w := range windows {
		if !slices.Contains(c.windows, w) {
			c.windows = append(c.windows, w)
		}
	}
}

// refit moves a contest among tasks that loaded nothing to windows that have just their rows, if there are such: those
// most likely theirs, or those that also border on its own, as when a neighbour's task was put in one of them.
func (c *contest) refit(l *ledger) {
	var rows int64
	var homes []*window
	for _, claim := range c.claims {
		if rows += claim.rows; claim.task.Fate != starrocks.NothingLoaded {
			return
		}
		if w := l.home(claim.task, claim.rows); w != nil && !slices.Contains(homes, w) {
			homes = append(homes, w)
		}
	}
	wider := slices.DeleteFunc(l.near(c.windows[0].EndedAt), func(w *window) bool { return !slices.ContainsFunc(c.windows, w.borders) })
	for _, windows := range [][]*window{c.windows, homes, wider} {
		if roomOf(windows) == rows {
			c.windows = windows
			return
		}
	}
}

func roomOf(windows []*window) (room int64) {
	for _, w := range windows {
		room += max(w.room, 0)
	}
	return room
}

// doubt marks the claims that may be of rolled-back tasks. That takes an abort beyond those known and, where no row at
// all was loaded, which explains any abort, a sign as well, or a partition that stood still while several tasks ran.
func (c *contest) doubt(knownAborts int64) {
	aborts, unexplained := -knownAborts, false
	signs := map[store.RollbackSign]bool{}
	for _, w := range c.windows {
		aborts += w.AbortedTasks
		unexplained = unexplained || w.LoadedRows > 0 || w.CommittedTasks+w.AbortedTasks > 1 && w.hasStillPartition()
		signs[w.Rollback] = w.Rollback != ""
	}
	paused := signs[store.RollbackPaused] || signs[store.RollbackRatio]
	for i := range c.claims {
		a := &c.claims[i]
		retried := slices.ContainsFunc(c.claims[i+1:], a.overlaps)
		switch {
		case aborts <= 0:
		case a.task.Fate == starrocks.NothingLoaded: // it counted unless its job was paused while it ran
			a.doubted = paused
		default: // a full log has no room for its fatal entry
			a.doubted = unexplained || retried || paused || signs[store.RollbackOther] || signs[store.RollbackFatal] && a.rows >= logCap
		}
	}
}

func (w *window) hasStillPartition() bool {
	for partition, offset := range w.To {
		if w.From[partition] == offset {
			return true
		}
	}
	return false
}

// mayHideTasks reports whether tasks can have passed through ErrorLogUrls unseen: more ran than it shows, and none of
// its URLs is left from the poll before, as when it has overflowed or a failover has emptied it.
func (w *window) mayHideTasks() bool {
	return len(w.NewLogs) == len(w.Logs) && w.CommittedTasks+w.AbortedTasks > int64(len(w.NewLogs))
}

// maxSubsetClaims bounds the search for the claims that add up.
const maxSubsetClaims = 12

// decide goes by the sums. They prove nothing of a doubted claim beside a task that is unseen or unsized, since that may
// have just as many rows.
func (c *contest) decide(unsure map[string]bool, unsized bool) {
	room, sum := roomOf(c.windows), int64(0)
	hiding := slices.ContainsFunc(c.windows, (*window).mayHideTasks)
	var fitting []claim
	exact := true // a capped log could add up by chance
	for _, claim := range c.claims {
		if claim.rows > room {
			claim.task.Outcome = store.TaskRolledBack
			continue
		}
		fitting = append(fitting, claim)
		sum, exact = sum+claim.rows, exact && !claim.capped
	}
	chosen, found := uint(0), false
	if sum > room && exact {
		chosen, found = onlySubset(fitting, room)
	}
	for i, claim := range fitting {
		addsUp := sum == room && exact || found && chosen&(1<<i) != 0
		switch {
		case claim.doubted && (unsized || hiding && claim.task.Fate == starrocks.FateUnknown):
			unsure[claim.task.ID] = true
		case addsUp, sum <= room && !claim.doubted:
			claim.task.Outcome = store.TaskCounted
		case found:
			claim.task.Outcome = store.TaskRolledBack
		default:
			unsure[claim.task.ID] = true
		}
	}
}

// onlySubset finds the claims whose rows add up to room, if only one set of logs does. Of tasks with the same log it
// takes the last, which is the retry that went through.
func onlySubset(claims []claim, room int64) (chosen uint, found bool) {
	if len(claims) > maxSubsetClaims {
		return 0, false
	}
	var logs []string
	for set := uint(1); set < 1<<len(claims); set++ {
		var sum int64
		members := make([]string, 0, bits.OnesCount(set))
		for i, claim := range claims {
			if set&(1<<i) != 0 {
				sum += claim.rows
				members = append(members, claim.first)
			}
		}
		if sum != room {
			continue
		}
		if slices.Sort(members); found && (!slices.Equal(members, logs) || members[0] == "") {
			return 0, false
		}
		chosen, found, logs = set, true, members
	}
	return chosen, found
}
