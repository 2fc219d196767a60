package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/srdlq/srdlq/test/demo"
	"github.com/srdlq/srdlq/test/harness"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// runProgram runs a program to its end and returns its output. If it is not installed, that skips the test, or in CI fails it.
func runProgram(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{}, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, stderr.String())
	}
	return string(out)
}

// awaitText waits until read returns some text.
func awaitText(t *testing.T, want string, read func() string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if got := read(); got == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestOrdinaryClientsWorkAgainstTheDemoCluster(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, version schema.Version) {
		dir := t.TempDir()
		readyFile, sqlLog := filepath.Join(dir, "ready.json"), filepath.Join(dir, "sql.log")
		exited := make(chan int)
		go func() {
			args := []string{"cluster", "--version", version.String(), "--tick", "20ms", "--ready-file", readyFile, "--sql-log", sqlLog}
			exited <- demo.Run(t.Context(), args, io.Discard, t.Output())
		}()
		t.Cleanup(func() {
			if code := <-exited; code != 0 {
				t.Errorf("the cluster exited with %d", code)
			}
		})
		var ready struct{ SQL, HTTP, Kafka string }
		awaitText(t, "<nil>", func() string {
			text, _ := os.ReadFile(readyFile) // until it is there, it does not parse
			return fmt.Sprint(json.Unmarshal(text, &ready))
		})
		host, port, _ := net.SplitHostPort(ready.SQL)
		mariadb := func(statements string) string {
			return runProgram(t, statements, "mariadb", "--no-defaults", "--protocol=tcp", "-h", host, "-P", port, "-u", "root", "--skip-column-names")
		}
		mariadb(`CREATE DATABASE shop; USE shop;
			CREATE TABLE orders (id BIGINT NOT NULL, amount INT NOT NULL) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id);
			CREATE ROUTINE LOAD orders ON orders COLUMNS TERMINATED BY "," PROPERTIES (` + neverPause + `)
			FROM KAFKA ("kafka_broker_list" = "` + ready.Kafka + `", "kafka_topic" = "orders", "property.kafka_default_offsets" = "OFFSET_BEGINNING");`)

		const messages = "1,10\n2,heavy\n3,30\n"
		runProgram(t, messages, "kcat", "-b", ready.Kafka, "-t", "orders", "-p", "0", "-P")
		if got := runProgram(t, "", "kcat", "-b", ready.Kafka, "-t", "orders", "-p", "0", "-C", "-c", "3"); got != messages {
			t.Errorf("kcat read back %q", got)
		}
		awaitText(t, "1\t10\n3\t30\n", func() string { return mariadb("SELECT * FROM shop.orders ORDER BY id") })
		if shown := mariadb(`SHOW ROUTINE LOAD FOR shop.orders\G`); !strings.Contains(shown, `"errorRows":1,`) {
			t.Errorf("the job counts no rejected row:\n%s", shown)
		}

		runProgram(t, "", harness.Binary(t), "collect", "--starrocks", "root@"+ready.SQL, "--starrocks-http", ready.HTTP, "--state-dir", filepath.Join(dir, "state"))
		if got := mariadb("SELECT job_name, error_code, payload, status FROM dlq.letters"); got != "orders\tTYPE_MISMATCH\t2,heavy\topen\n" {
			t.Errorf("the letters are %q", got)
		}
		if log, err := os.ReadFile(sqlLog); !strings.Contains(string(log), "\"CREATE DATABASE shop\"\n") {
			t.Errorf("the SQL log lacks the first statement: %v\n%.500s", err, log)
		}
	})
}
