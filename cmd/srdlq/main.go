// Command srdlq gives StarRocks Routine Load a dead-letter queue.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/srdlq/srdlq/internal/cli"
)

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // a second signal then ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
