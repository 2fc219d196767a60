// Command srdlq-demo runs srdlq against a simulated StarRocks cluster.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/srdlq/srdlq/test/demo"
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // piped into head, the demo must still get to clean up
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, restore) // a second signal then ends the process at once
	os.Exit(demo.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
