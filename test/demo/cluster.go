package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/srdlq/srdlq/test/simcluster"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

type clusterFlags struct {
	version           string
	tick              time.Duration
	readyFile, sqlLog string
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.version, "version", schema.V35.String(), fmt.Sprintf("behave as StarRocks `RELEASE`, one of %v", schema.Versions()))
	flags.DurationVar(&f.tick, "tick", 200*time.Millisecond, "the time between rounds of Routine Load tasks")
	flags.StringVar(&f.readyFile, "ready-file", "", "write the addresses to `FILE` as JSON once they answer, and remove it at the end")
	flags.StringVar(&f.sqlLog, "sql-log", "", "write each statement received to `FILE`, as a JSON string on a line")
}

// addresses is the ready file.
type addresses struct {
	SQL   string `json:"sql"`
	HTTP  string `json:"http"`
	Kafka string `json:"kafka"`
	// Registry is the schema registry, for Avro.
	Registry string `json:"registry"`
}

// serveCluster runs an empty cluster until ctx ends.
func serveCluster(ctx context.Context, flags clusterFlags, out io.Writer) error {
	version, err := schema.ParseVersion(flags.version)
	if err != nil {
		return usageError{err}
	}
	if flags.tick <= 0 {
		return usageError{fmt.Errorf("--tick is %v, must be more than zero, such as 200ms", flags.tick)}
	}
	opts := simcluster.Options{Version: version, Tick: flags.tick, Seed: rand.Uint64(), ForgetTasks: true}
	if flags.sqlLog != "" {
		// Appending lets a reader empty the log between its steps.
		log, err := os.OpenFile(flags.sqlLog, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
		if err != nil {
			return fmt.Errorf("create the SQL log: %w", err)
		}
		defer log.Close()
		opts.SQLLog = log
	}
	cluster, err := simcluster.Start(opts)
	if err != nil {
		return err
	}
	defer cluster.Close()

	if flags.readyFile != "" {
		ready, err := json.Marshal(addresses{cluster.SQLAddr(), cluster.HTTPAddr(), cluster.KafkaAddr(), strings.TrimPrefix(cluster.RegistryURL(), "http://")})
		if err == nil {
			err = renameio.WriteFile(flags.readyFile, append(ready, '\n'), 0o666)
		}
		if err != nil {
			return fmt.Errorf("write the ready file %s: %w", flags.readyFile, err)
		}
		defer os.Remove(flags.readyFile)
	}
	fmt.Fprintf(out, `An empty, simulated StarRocks %s is running, with a Kafka broker beside it. Ctrl-C stops it.

  SQL    %s
  Kafka  kcat -b %s -L
  Avro   a schema registry at %s
  srdlq  srdlq run --starrocks root@%s --starrocks-http %s
`, version, mariadbCommand(cluster), cluster.KafkaAddr(), cluster.RegistryURL(), cluster.SQLAddr(), cluster.HTTPAddr())
	<-ctx.Done()
	return nil
}

func mariadbCommand(cluster *simcluster.Cluster) string {
	host, port, _ := net.SplitHostPort(cluster.SQLAddr()) // it is a listener's own address
	return fmt.Sprintf("mariadb -h %s -P %s -u root", host, port)
}
