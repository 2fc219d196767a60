package fault

import (
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// copyLetter is a statement that stores the first letter again, under another id and with another payload or outcome.
func copyLetter(payload, outcome string) string {
	const rest = "group_id, job_id, job_name, db_name, table_name, task_id, rejected_at, collected_at, evidence, error_code, error_message," +
		" payload_encoding, payload_bytes, payload_parts, payload_kind"
	return "INSERT INTO {store}.dead_letters (id, payload, outcome, " + rest + ") SELECT concat('copy', id), " + payload + ", '" + outcome + "', " + rest +
		" FROM {store}.dead_letters WHERE id = '{first}'"
}

// TestTheChecksCanFail spoils a sound store in one way after another, and wants each named.
func TestTheChecksCanFail(t *testing.T) {
	t.Parallel()
	r := newRun(t, 1, func(*run) setup {
		return setup{Options: simcluster.Options{Version: schema.V35, FEs: 1, BEs: 1}, Jobs: 1, WriteBy: "auto"}
	})
	j := r.jobs[0]
	loaded, unread := r.message(j, false), r.message(j, true)
	messages := []string{loaded}
	for range 60 {
		messages = append(messages, r.message(j, true))
	}
	r.produce(j, 0, messages...)
	r.settle()
	r.agents[0].Kill()
	first := r.Query("SELECT min(id) AS id FROM {store}.dead_letters WHERE outcome = 'rejected'")[0]["id"]
	quote := func(text string) string { return "'" + markSyntax.FindString(text) + "'" }

	sql := func(statement string) func() {
		return func() { r.Exec(strings.ReplaceAll(statement, "{first}", first)) }
	}
	uncopy, forget := sql("DELETE FROM {store}.dead_letters WHERE id = 'copy{first}'"), func() {}
	for _, c := range []struct {
		invariant   int
		says        string
		spoil, mend func()
	}{
		{1, "doubles another", sql(copyLetter("payload", "rejected")), uncopy},
		{2, "was discarded", func() { r.history.triage[first] = "discarded" }, forget},
		{2, "was erased", func() { r.history.triage[first] = erased }, forget},
		{2, "is back", func() { r.history.gone[first] = true }, forget},
		{
			3, "letters, and has", sql("UPDATE {store}.load_tasks SET captured_rows = captured_rows + 1 WHERE captured_rows > 0"),
			sql("UPDATE {store}.load_tasks SET captured_rows = captured_rows - 1 WHERE captured_rows > 0"),
		},
		{
			4, "its coverage is", sql("UPDATE {store}.job_windows SET rejected_rows = rejected_rows + 1 WHERE rejected_rows > 0"),
			sql("UPDATE {store}.job_windows SET rejected_rows = rejected_rows - 1 WHERE rejected_rows > 0"),
		},
		{
			4, "is true of only", sql("UPDATE {store}.load_tasks SET gap_cause = 'log_expired' WHERE gap_cause = 'log_capped'"),
			sql("UPDATE {store}.load_tasks SET gap_cause = 'log_capped' WHERE gap_cause = 'log_expired'"),
		},
		{
			4, "whose evidence is there", sql("UPDATE {store}.dead_letters SET outcome = 'cleared' WHERE id = '{first}'"),
			sql("UPDATE {store}.dead_letters SET outcome = 'rejected' WHERE id = '{first}'"),
		},
		{5, "a row that was loaded", sql(copyLetter(quote(loaded), "rejected")), uncopy},
		{5, "no row that was rejected", sql(copyLetter(quote(unread), "rejected")), uncopy},
		{5, "holds nothing up", sql(copyLetter("payload", "blocking")), uncopy},
		{6, "no message at all", sql(copyLetter("'Access denied'", "rejected")), uncopy},
		{2, "has vanished", sql("DELETE FROM {store}.dead_letters WHERE id = '{first}'"), forget}, // last, as it cannot be mended
	} {
		all := func() []violation {
			s := r.observe()
			return append(r.violations(s, always), r.violations(s, onceSettled)...)
		}
		r.fail(all())
		c.spoil()
		if found := all(); !slices.ContainsFunc(found, func(v violation) bool { return v.invariant == c.invariant && strings.Contains(v.text, c.says) }) {
			t.Errorf("want invariant %d with %q, got %v", c.invariant, c.says, found)
		}
		c.mend()
		r.history = newHistory()
	}
}
