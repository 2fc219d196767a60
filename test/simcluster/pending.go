package simcluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// Round runs one round: each task of each job that has new messages consumes them, and commits or aborts.
// The tasks of a job are in flight together. It returns the number of tasks that ran.
func (c *Cluster) Round() int { return 0 }

// Drain runs rounds until one moves no job's offsets. A stalled job is retried once in each.
func (c *Cluster) Drain() {}

// SetRejectedRecordSync sets the BEs' enable_rejected_record_sync. Each then ships its records every 30 seconds.
func (c *Cluster) SetRejectedRecordSync(on bool) {}

// FlushRejectedRecords makes the BEs named, or all, ship their records now, if the sync is on.
func (c *Cluster) FlushRejectedRecords(bes ...int) {}

type (
	database struct {
		name   string
		canned []Row
		held   []*load
	}
	load            struct{}
	historyRow      struct{}
	rejectedRecord  struct{}
	chores          struct{}
	jobProperties   struct{}
	kafkaProperties struct{ topic string }
)

const recordSyncInterval = 30 * time.Second

var errPending = errors.New("the simulator's frontend is not written yet")

func refuse(f string, a ...any) error                              { return fmt.Errorf(f, a...) }
func defaultConfig() map[string]string                             { return nil }
func newChores(time.Time) chores                                   { return chores{} }
func (c *Cluster) onWrite(context.Context, *warehouse.Write) error { return errPending }
func (c *Cluster) registerSystemTables()                           {}
func (c *Cluster) doChores()                                       {}
func (c *Cluster) wipeTaskList()                                   {}
func (c *Cluster) publish(*load)                                   {}
func (c *Cluster) database(string) (*database, error)              { return nil, errPending }
func (c *Cluster) serveHTTP(*gate, string, any)                    {}
func (c *Cluster) backendRoutes(*backend) any                      { return nil }
func (c *Cluster) frontendRoutes() any                             { return nil }
func (c *Cluster) serveMySQL(*frontend)                            {}
func (j *job) reloadFromImage(schema.Version)                      {}
func (c *Cluster) execute(context.Context, *warehouse.Session, string) (*warehouse.Result, error) {
	return nil, errPending
}
