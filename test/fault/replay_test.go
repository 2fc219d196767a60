package fault

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/grants"
	"github.com/srdlq/srdlq/starrocks"
	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// replayBench runs replays in this process. To kill one is to let the cluster neither answer it nor hear from it again.
type replayBench struct {
	*harness.Cluster
	t       *testing.T
	config  string
	dead    sync.WaitGroup
	ended   chan struct{}
	victims sync.Map // for each user, whether an event of theirs comes too late
}

func (b *replayBench) srdlq(user string, args ...string) (code int, stdout, stderr string) {
	var out, log bytes.Buffer
	args = append(args, "--config", b.config, "--starrocks", user+"@"+b.SQLAddrs[0], "--starrocks-http", b.HTTPAddrs[0])
	code = cli.Process{Stdout: &out, Stderr: &log}.Run(b.t.Context(), args)
	return code, out.String(), log.String()
}

func (b *replayBench) do(args ...string) string {
	b.t.Helper()
	code, stdout, stderr := b.srdlq("root", args...)
	if code != 0 && code != 3 {
		b.t.Fatalf("srdlq %s: exit code %d\n%s", args, code, stderr)
	}
	return stdout
}

// lasting reports whether an event is a write that outlives its process. To die before one is to die after the last.
func lasting(e simcluster.Event) bool {
	if r := e.Request; r != nil {
		return r.Method == http.MethodPut && strings.HasPrefix(e.Node, "be") && !strings.Contains(r.URL.Path, "/trial_")
	}
	return strings.HasPrefix(e.SQL, "INSERT") || strings.Contains(e.SQL, " ROUTINE LOAD ") && !strings.HasPrefix(e.SQL, "SHOW")
}

// killAfter runs a replay as a new user of the tier act, and reports whether it got as far as so many writes.
func (b *replayBench) killAfter(writes int, args ...string) (killed bool) {
	user := fmt.Sprint("operator", writes)
	b.Exec("CREATE USER " + user)
	for line := range strings.Lines(grants.Script(user, b.Store, starrocks.JobFilter{}, grants.Act)) {
		if strings.HasPrefix(line, "GRANT") {
			b.Exec(strings.TrimSuffix(strings.TrimSpace(line), ";"))
		}
	}
	var mu sync.Mutex
	died, exited := make(chan struct{}), make(chan string, 1)
	cut := func(e simcluster.Event) bool {
		mu.Lock()
		defer mu.Unlock()
		if writes > 0 && e.Done && lasting(e) {
			if writes--; writes == 0 {
				close(died)
			}
		}
		return writes == 0
	}
	b.victims.Store(user, cut)
	b.dead.Go(func() {
		_, _, stderr := b.srdlq(user, args...)
		exited <- stderr
	})
	select {
	case <-died:
		return true
	case stderr := <-exited:
		if strings.Contains(stderr, "srdlq: ") {
			b.t.Fatalf("the replay failed: %s", stderr)
		}
		return false
	}
}

func (b *replayBench) hook(e simcluster.Event) {
	if cut, ok := b.victims.Load(e.User); ok && cut.(func(simcluster.Event) bool)(e) {
		<-b.ended
	}
}

func TestAReplayKilledAfterAnyWriteLoadsEachRowOnce(t *testing.T) {
	t.Parallel()
	c := harness.Simulate(t, simcluster.Options{Version: schema.V31})
	b := &replayBench{Cluster: c, t: t, config: filepath.Join(t.TempDir(), "srdlq.yaml"), ended: make(chan struct{})}
	c.Must(os.WriteFile(b.config, fmt.Appendf(nil, "state_dir: %q\nkafka: {recover: false}\nstore: {database: %s}\n", t.TempDir(), c.Store), 0o600))
	job := c.CreateJob(harness.JobSpec{
		Name: "orders", Columns: "id BIGINT NOT NULL, qty INT NULL", Properties: `"format" = "json", "strict_mode" = "true", "max_error_number" = "100000"`,
	})
	b.do("collect")
	c.Sim.SetHook(b.hook)
	t.Cleanup(func() { c.Sim.StopFE(0); close(b.ended); b.dead.Wait() })

	// One of each step's three letters fails again.
	args := []string{"replay", "--job", "*.orders", "--jq", `.qty |= ltrimstr("#")`, "--execute"}
	settled := map[string]bool{}
	for step, killed := 1, true; killed; step++ {
		job.Produce(0, fmt.Sprintf(`{"id":%d,"qty":"#1"}`, 2*step), `{"id":0,"qty":"many"}`, fmt.Sprintf(`{"id":%d,"qty":"#1"}`, 2*step+1))
		c.Sim.Drain()
		b.do("collect")
		killed = b.killAfter(step, args...)
		c.Sim.Advance(3 * time.Minute) // its leases end
		for line := range strings.Lines(b.do("runs", "--kind", "replay", "--outcome", "running", "--json")) {
			var run struct {
				ID     string `json:"run_id"`
				Detail struct{ Frozen bool }
			}
			if c.Must(json.Unmarshal([]byte(line), &run)); run.Detail.Frozen {
				result := b.do("runs", "resume", run.ID, "--execute", "--json")
				for _, verdict := range []string{"batch arrived", "batch did not arrive"} {
					settled[verdict] = settled[verdict] || strings.Contains(result, verdict)
				}
				if !strings.Contains(result, `"loaded":2,`) {
					t.Fatalf("killed after write %d, the run ends as %s", step, result)
				}
			}
		}
		b.do("replay", "--job", "*.orders", "--jq", args[4], "--execute")
		rows := c.Query("SELECT count(*) AS n, count(DISTINCT id) AS ids, sum(qty) AS qty FROM {db}.orders")[0]
		left := c.Query("SELECT status, payload FROM {store}.letters WHERE status NOT IN ('replayed', 'discarded')")
		if want := fmt.Sprint(2 * step); rows["n"] != want || rows["ids"] != want || rows["qty"] != want ||
			len(left) != 1 || left[0]["status"] == "replaying" || !strings.Contains(left[0]["payload"], "many") {
			t.Fatalf("killed after write %d: the table has %v, want %s rows; the letters left are %v", step, rows, want, left)
		}
		b.do("discard", "--job", "*.orders", "--execute")
	}
	if !settled["batch arrived"] || !settled["batch did not arrive"] {
		t.Errorf("the kills did not fall on both sides of a load: %v", settled)
	}
}
