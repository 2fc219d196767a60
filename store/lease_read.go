package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/srdlq/srdlq/starrocks"
)

// leaseRow is a row of leases.
type leaseRow struct {
	Purpose   string    `json:"purpose"`
	HolderID  string    `json:"holder_id"` // a digest, since a key is limited to 128 bytes
	Holder    string    `json:"holder"`
	Epoch     int64     `json:"epoch"`
	Nonce     string    `json:"nonce"`      // new with each write
	ListID    string    `json:"list_id"`    // the nonce of the write that last changed Resources
	Resources []string  `json:"resources"`  // sorted
	ExpiresAt time.Time `json:"expires_at"` // for people and retention: it has whole seconds only
	ExpiresMS int64     `json:"expires_ms"`
}

func (r leaseRow) expires() time.Time { return time.UnixMilli(r.ExpiresMS) }

// LeaseHolders returns the holder of each resource that a live lease of some purpose lists.
func (s *Store) LeaseHolders(ctx context.Context, purpose string) (map[string]string, error) {
	rows, err := starrocks.Select[leaseRow](ctx, s.client, "SELECT ? FROM ? WHERE `purpose` = ? AND `expires_ms` > ? ORDER BY `epoch`",
		starrocks.Columns[leaseRow](), s.Table("leases"), purpose, s.client.Now().UnixMilli())
	if err != nil {
		return nil, fmt.Errorf("read the leases to %s: %w", purpose, err)
	}
	holders := map[string]string{}
	for _, row := range rows {
		for _, resource := range row.Resources {
			holders[resource] = row.Holder
		}
	}
	return holders, nil
}

// read fetches the rows of the purpose, oldest first, and works out what is held. Lists that it knows are not sent again.
func (l *Lease) read(ctx context.Context) error {
	lists := map[string][]string{}
	known := []string{""}
	for _, row := range l.rows {
		lists[row.ListID], known = row.Resources, append(known, row.ListID)
	}
	// Rivals are judged as of the query's start: one that expires while it runs may have renewed unseen.
	began := l.store.client.Now()
	rows, err := starrocks.Select[leaseRow](ctx, l.store.client,
		"SELECT `purpose`, `holder_id`, `holder`, `epoch`, `nonce`, `list_id`, `expires_at`, `expires_ms`,"+
			" CASE WHEN `list_id` IN (?) THEN NULL ELSE `resources` END AS `resources` FROM ? WHERE `purpose` = ? ORDER BY `epoch`, `nonce`",
		known, l.store.Table("leases"), l.opts.Purpose)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if list, ok := lists[row.ListID]; ok {
			rows[i].Resources = list
		}
	}
	before := l.rows
	l.rows, l.readAt = rows, began
	l.forfeit(before)
	l.confirm()
	return nil
}

// own returns the row under the holder's name, or a zero one.
func (l *Lease) own() leaseRow {
	if i := slices.IndexFunc(l.rows, func(r leaseRow) bool { return r.HolderID == l.holderID }); i >= 0 {
		return l.rows[i]
	}
	return leaseRow{}
}

func (l *Lease) wrote(row leaseRow) bool { return strings.HasPrefix(row.Nonce, l.process) }

// isRival is also true of a row under the holder's own name, if a process that started later has taken it over.
func (l *Lease) isRival(row leaseRow) bool {
	return row.HolderID != l.holderID || l.granted.nonce != "" && !l.wrote(row)
}

func (l *Lease) isLive(row leaseRow) bool { return row.expires().After(l.readAt) }

// forfeit drops the terms of the resources that someone else may have held since the rows were last read.
func (l *Lease) forfeit(before []leaseRow) {
	all := func(string) bool { return true }
	if own := l.own(); own.Nonce != l.granted.nonce && (!l.wrote(own) || own.Epoch <= l.granted.epoch) {
		l.dropTerms(all) // the row was removed, taken over, or replaced by an older one
	}
	if l.timeLeft() > l.opts.TTL/12 { // the allowance is for clocks that differ
		return // it has been live throughout, so every rival has seen it
	}
	for _, row := range l.rows {
		i := slices.IndexFunc(before, func(r leaseRow) bool { return r.HolderID == row.HolderID })
		switch {
		case !l.isRival(row):
		case i < 0 || before[i].ListID != row.ListID:
			l.dropTerms(all) // what it listed in between is not known
		case before[i].Nonce != row.Nonce || l.isLive(row):
			l.dropTerms(func(resource string) bool { return inSorted(row.Resources, resource) })
		}
	}
}

// confirm notes what rivals have, and grants the rest of what the latest write listed if that write is now visible.
// An earlier write grants nothing: a later one, which may drop a resource, could still land.
func (l *Lease) confirm() {
	rivals := map[string]string{}
	for _, row := range l.rows {
		if l.isRival(row) && l.isLive(row) {
			for _, resource := range row.Resources {
				rivals[resource] = row.Holder // the highest epoch comes last
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rivals = rivals
	own := l.own()
	if own.Nonce == "" || own.Nonce != l.sent.nonce || own.Nonce == l.granted.nonce {
		return
	}
	l.granted = l.sent
	l.lastTerm++
	for _, resource := range own.Resources {
		if _, taken := rivals[resource]; !taken && l.terms[resource] == 0 && inSorted(l.wanted, resource) {
			l.terms[resource] = l.lastTerm
		}
	}
	if !l.recoveredAt.After(l.failedAt) {
		l.recoveredAt = l.store.client.Now()
	}
}
