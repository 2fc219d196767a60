package trial

import (
	"context"

	"github.com/srdlq/srdlq/store"
)

// Runner runs one process's trials, and knows which scratch tables they use. It is safe for concurrent use.
type Runner struct{}

// New returns a runner. As a lease's holder does, owner names this process and no other that runs at the same time.
func New(_ *store.Store, _ string) *Runner { return &Runner{} }

// Open starts a session, which must be closed. Its errors include [ErrUnsupported] and a [*GrantError].
func (r *Runner) Open(context.Context, Options) (*Session, error) { return nil, ErrUnsupported }

// Sweep drops the scratch tables that a crash left behind, and names them: at once those of an earlier process with
// this owner, and any other's when they are older than a session lets its tables get.
func (r *Runner) Sweep(context.Context) ([]string, error) { return nil, nil }

// Session tries any number of batches against one job and table. It is not safe for concurrent use.
type Session struct{}

// Try returns a result for each row, in order. An outage is an error, never a verdict; the batch can be tried again.
func (s *Session) Try(context.Context, []Row) ([]Result, error) { return nil, ErrUnsupported }

// Bytes returns how much the session has sent to StarRocks in loads.
func (s *Session) Bytes() int64 { return 0 }

// Close drops the session's scratch tables, even if ctx has ended.
func (s *Session) Close(context.Context) error { return nil }
