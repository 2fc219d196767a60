package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/srdlq/srdlq/internal/cli"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// TestScripts runs each testdata/*.txtar, in this process and against a simulated cluster of its own.
// Besides testscript's commands they have those of [scriptCommands].
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: setUpScript, Cmds: scriptCommands()})
}

type scriptCommand = func(ts *testscript.TestScript, neg bool, args []string)

func scriptCommands() map[string]scriptCommand {
	return map[string]scriptCommand{
		"srdlq":   srdlq,                // srdlq ARG...: run a command; name files as $WORK/file
		"status":  helper(1, exitCode),  // status N: the last srdlq's exit code was N
		"input":   helper(1, input),     // input FILE: the next srdlq's standard input
		"start":   helper(1, start),     // start ARG...: run srdlq in the background
		"finish":  helper(0, finish),    // finish: stop that as SIGTERM does, and take its output
		"await":   helper(2, await),     // await REGEXP ARG...: repeat srdlq until its output matches
		"capture": helper(2, capture),   // capture VAR REGEXP: set $VAR to the first group's match in stdout
		"cluster": helper(1, cluster),   // cluster VERSION: start one, and set $SQL, $HTTP and $KAFKA
		"sql":     helper(1, sql),       // sql STATEMENT, or sql FILE.sql: run as root, and print rows as JSON
		"shop":    helper(0, shop),      // shop: create database shop, with a table orders
		"job":     helper(2, job),       // job NAME FORMAT [KEY=VALUE...]: load topic NAME into shop.orders
		"produce": helper(3, produce),   // produce TOPIC PARTITION [-n COUNT] VALUE...: values take Go's escapes
		"round":   helper(0, round),     // round: run one round of tasks
		"advance": helper(1, advance),   // advance DURATION: move the cluster's clock
		"fault":   helper(1, withFault), // fault NAME [ARG]: see withFault
	}
}

// world is the state of one script.
type world struct {
	cluster  *simcluster.Cluster
	stdin    string
	exitCode int
	finish   func() (code int, stderr string)
}

type worldKey struct{}

func worldOf(ts *testscript.TestScript) *world { return ts.Value(worldKey{}).(*world) }

// setUpScript points $SQL and $HTTP at a port of ours that hangs up, so that no script can reach a default one.
func setUpScript(env *testscript.Env) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	env.Defer(func() { listener.Close() })
	env.Values[worldKey{}] = &world{}
	env.Setenv("SQL", listener.Addr().String())
	env.Setenv("HTTP", listener.Addr().String())
	env.Setenv("XDG_STATE_HOME", env.WorkDir+"/state")
	root, err := os.Getwd()
	env.Setenv("PROJECT", root+"/../..")
	return err
}

func helper(leastArgs int, run func(*testscript.TestScript, *world, []string)) scriptCommand {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		if neg || len(args) < leastArgs {
			ts.Fatalf("takes no ! and at least %d arguments", leastArgs)
		}
		run(ts, worldOf(ts), args)
	}
}

// command returns a run of srdlq with the script's cluster and environment as they are now.
func command(ts *testscript.TestScript, args []string) func(context.Context) (code int, stdout, stderr string) {
	w := worldOf(ts)
	args = append([]string{"--starrocks=" + ts.Getenv("SQL"), "--starrocks-http=" + ts.Getenv("HTTP")}, args...)
	env := map[string]string{}
	for _, name := range []string{"SRDLQ_CONFIG", "SRDLQ_PASSWORD", "XDG_STATE_HOME"} {
		env[name] = ts.Getenv(name)
	}
	stdin := strings.NewReader(w.stdin)
	w.stdin = ""
	return func(ctx context.Context) (int, string, string) {
		var stdout, stderr bytes.Buffer
		lookup := func(name string) (string, bool) { return env[name], env[name] != "" }
		code := cli.Process{Stdin: stdin, Stdout: &stdout, Stderr: &stderr, LookupEnv: lookup}.Run(ctx, args)
		return code, stdout.String(), stderr.String()
	}
}

const patience = time.Minute

func srdlq(ts *testscript.TestScript, neg bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	code, stdout, stderr := command(ts, args)(ctx)
	fmt.Fprint(ts.Stdout(), stdout)
	fmt.Fprint(ts.Stderr(), stderr)
	if worldOf(ts).exitCode = code; (code != 0) != neg {
		ts.Fatalf("exit code %d", code)
	}
}

func exitCode(ts *testscript.TestScript, w *world, args []string) {
	if strconv.Itoa(w.exitCode) != args[0] {
		ts.Fatalf("exit code is %d", w.exitCode)
	}
}

func input(ts *testscript.TestScript, w *world, args []string) { w.stdin = ts.ReadFile(args[0]) }

func start(ts *testscript.TestScript, w *world, args []string) {
	ctx, cancel := context.WithCancel(context.Background())
	run, done := command(ts, args), make(chan struct{})
	var code int
	var stderr string
	go func() {
		defer close(done)
		code, _, stderr = run(ctx)
	}()
	stop := func() (int, string) {
		cancel()
		<-done
		return code, stderr
	}
	w.finish = stop
	ts.Defer(func() { stop() })
}

func finish(ts *testscript.TestScript, w *world, _ []string) {
	code, stderr := w.finish()
	fmt.Fprint(ts.Stderr(), stderr)
	if code != 0 {
		ts.Fatalf("exit code %d", code)
	}
}

func await(ts *testscript.TestScript, _ *world, args []string) {
	want := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		_, stdout, stderr := command(ts, args[1:])(context.Background())
		if want.MatchString(stdout) {
			fmt.Fprint(ts.Stdout(), stdout)
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match in:\n%s%s", stdout, stderr)
		}
	}
}

func capture(ts *testscript.TestScript, _ *world, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("no match")
	}
	ts.Setenv(args[0], match[1])
}

func cluster(ts *testscript.TestScript, w *world, args []string) {
	i := slices.IndexFunc(schema.Versions(), func(v schema.Version) bool { return v.String() == args[0] })
	if i < 0 {
		ts.Fatalf("version must be one of %v", schema.Versions())
	}
	c, err := simcluster.Start(simcluster.Options{Version: schema.Versions()[i], Partitions: 2})
	ts.Check(err)
	ts.Defer(c.Close)
	w.cluster = c
	ts.Setenv("SQL", c.SQLAddr())
	ts.Setenv("HTTP", c.HTTPAddr())
	ts.Setenv("KAFKA", c.KafkaAddr())
}

func sql(ts *testscript.TestScript, w *world, args []string) {
	text := strings.Join(args, " ")
	if strings.HasSuffix(text, ".sql") {
		text = regexp.MustCompile(`(?m)^--.*\n`).ReplaceAllString(ts.ReadFile(text), "")
	}
	out := json.NewEncoder(ts.Stdout())
	for statement := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ";"), ";\n") {
		rows, err := w.cluster.Query(statement)
		ts.Check(err)
		for _, row := range rows {
			ts.Check(out.Encode(row))
		}
	}
}

func shop(ts *testscript.TestScript, w *world, _ []string) {
	ts.Check(w.cluster.Exec("CREATE DATABASE shop",
		"CREATE TABLE shop.orders (id BIGINT NOT NULL, amount INT NULL, note VARCHAR(16) NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1"))
}

func job(ts *testscript.TestScript, w *world, args []string) {
	name, format := args[0], args[1]
	settings := map[string]string{"format": format, "strict_mode": "true", "max_error_number": "1000000"}
	for _, setting := range args[2:] {
		key, value, _ := strings.Cut(setting, "=")
		settings[key] = value
	}
	var properties []string
	for key, value := range settings {
		properties = append(properties, fmt.Sprintf("%q = %q", key, value))
	}
	separator := map[string]string{"csv": `COLUMNS TERMINATED BY ","`}[format]
	ts.Check(w.cluster.Exec(fmt.Sprintf(`CREATE ROUTINE LOAD shop.%s ON orders %s PROPERTIES (%s)
		FROM KAFKA ("kafka_broker_list" = %q, "kafka_topic" = %q, "property.kafka_default_offsets" = "OFFSET_BEGINNING")`,
		"`"+name+"`", separator, strings.Join(properties, ", "), w.cluster.KafkaAddr(), strings.ReplaceAll(name, " ", "_"))))
}

func produce(ts *testscript.TestScript, w *world, args []string) {
	partition, err := strconv.ParseInt(args[1], 10, 32)
	ts.Check(err)
	count, values := 1, args[2:]
	if values[0] == "-n" {
		count, err = strconv.Atoi(values[1])
		ts.Check(err)
		values = values[2:]
	}
	for i, value := range values {
		values[i], err = strconv.Unquote(`"` + strings.ReplaceAll(value, `"`, `\"`) + `"`)
		ts.Check(err)
	}
	ts.Check(w.cluster.Produce(args[0], int32(partition), slices.Repeat(values, count)...))
}

func round(_ *testscript.TestScript, w *world, _ []string) { w.cluster.Round() }

func advance(ts *testscript.TestScript, w *world, args []string) {
	d, err := config.ParseDuration(args[0])
	ts.Check(err)
	w.cluster.Advance(d)
}

func withFault(ts *testscript.TestScript, w *world, args []string) {
	c, arg := w.cluster, args[len(args)-1]
	inject, ok := map[string]func(){
		"heal":          c.Heal,
		"failover":      c.Failover,
		"expire-logs":   c.ExpireLogs,
		"break-topic":   func() { c.BreakTopic(arg) },
		"stop-be":       func() { c.StopBE(int(arg[0] - '0')) },
		"fail-show":     func() { c.FailShow(arg) },
		"refuse-writes": func() { c.RefuseWrites(arg) },
	}[args[0]]
	if !ok {
		ts.Fatalf("unknown fault")
	}
	inject()
}
