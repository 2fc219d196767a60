package trial

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/store"
)

const (
	// A session starts no load into a table older than useFor, so one older than abandonedAfter is nobody's.
	useFor         = 10 * time.Minute
	abandonedAfter = time.Hour

	// probeTable never holds a row. Dropping it shows that tables which do can be dropped too.
	probeTable = "trial_probe"
)

// scratchName is trial_<when it was created>_<owner>_<process>_<serial number>.
var scratchName = regexp.MustCompile(`^trial_(\d{10,})_([0-9a-f]{12})_([a-z2-7]{8})_\d+$`)

// Runner runs one process's trials, and knows which scratch tables they use. It is safe for concurrent use.
type Runner struct {
	store   *store.Store
	client  *starrocks.Client
	owner   string
	ownerID string
	process string
	serial  atomic.Int64
	mayDrop atomic.Bool
	inUse   sync.Map
}

// New returns a runner. As a lease's holder does, owner names this process and no other that runs at the same time.
func New(s *store.Store, owner string) *Runner {
	sum := sha256.Sum256([]byte(owner))
	return &Runner{store: s, client: s.Client(), owner: owner, ownerID: hex.EncodeToString(sum[:6]), process: strings.ToLower(rand.Text()[:8])}
}

// Sweep drops the scratch tables that a crash left behind, and names them: at once those of an earlier process with
// this owner, and any other's when they are older than a session lets its tables get.
func (r *Runner) Sweep(ctx context.Context) (dropped []string, err error) {
	type row struct {
		Name string `json:"table_name"`
	}
	tables, err := starrocks.Select[row](ctx, r.client,
		"SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_name LIKE 'trial%'", r.store.Database())
	if err == nil && len(tables) > 0 {
		err = r.client.SyncClock(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("look for scratch tables: %w", err)
	}
	for _, t := range tables {
		if t.Name != probeTable && !r.abandoned(t.Name) {
			continue
		}
		switch err := r.drop(ctx, t.Name); {
		case err == nil:
			dropped = append(dropped, t.Name)
		case t.Name != probeTable || !errors.Is(err, starrocks.ErrDenied): // trials are optional, and so is their grant
			return dropped, err
		}
	}
	return dropped, nil
}

func (r *Runner) abandoned(table string) bool {
	m := scratchName.FindStringSubmatch(table)
	if _, used := r.inUse.Load(table); m == nil || used {
		return false
	}
	created, _ := strconv.ParseInt(m[1], 10, 64) // the pattern admits only digits
	return m[2] == r.ownerID || r.client.Now().Sub(time.Unix(created, 0)) > abandonedAfter
}

// checkGrants keeps users' rows out of a table that could not be dropped again.
func (r *Runner) checkGrants(ctx context.Context) error {
	if r.mayDrop.Load() {
		return nil
	}
	err := r.create(ctx, probeTable, "srdlq_n", nil)
	if err == nil {
		err = r.drop(ctx, probeTable)
	}
	r.mayDrop.Store(err == nil)
	return err
}

// newName returns the name of a table that Sweep spares until it is given to drop.
func (r *Runner) newName() string {
	name := fmt.Sprintf("trial_%010d_%s_%s_%d", r.client.Now().Unix(), r.ownerID, r.process, r.serial.Add(1))
	r.inUse.Store(name, true)
	return name
}

// create makes a Unique Key table: Duplicate Key refuses BITMAP and HLL columns, and Primary Key would obey __op.
func (r *Runner) create(ctx context.Context, table, key string, columns []starrocks.Raw) error {
	k := starrocks.Name(key)
	_, err := r.client.Exec(ctx, "CREATE TABLE IF NOT EXISTS ? (?) UNIQUE KEY (?) COMMENT ? DISTRIBUTED BY HASH (?) BUCKETS 1 "+
		"PROPERTIES ('replication_num' = '1')",
		r.store.Table(table), append([]starrocks.Raw{k + " BIGINT NOT NULL"}, columns...), k, "srdlq's scratch table, made by "+r.owner, k)
	return r.explain(err, "create", table, "CREATE TABLE ON DATABASE")
}

// drop uses FORCE, since the recycle bin would keep the rows for a day. If it fails, the table is Sweep's.
func (r *Runner) drop(ctx context.Context, table string) error {
	defer r.inUse.Delete(table)
	_, err := r.client.Exec(ctx, "DROP TABLE IF EXISTS ? FORCE", r.store.Table(table))
	if errors.Is(err, starrocks.ErrNotFound) {
		return nil
	}
	return r.explain(err, "drop", table, "ALTER, DROP ON ALL TABLES IN DATABASE")
}

func (r *Runner) explain(err error, action, table string, grant starrocks.Raw) error {
	switch user := r.client.User(); {
	case err == nil:
		return nil
	case errors.Is(err, starrocks.ErrDenied):
		return &GrantError{User: user, Grant: string(starrocks.SQL("GRANT ? ? TO USER ?@'%'", grant, starrocks.Name(r.store.Database()), user))}
	}
	return fmt.Errorf("%s scratch table %s.%s: %w", action, r.store.Database(), table, err)
}
