package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Delete removes the topic and its records. One that does not exist is no error.
func (t *Topic) Delete(ctx context.Context) error {
	return t.persist(ctx, "Delete", func(ctx context.Context, _ time.Duration) error {
		resp, err := kadm.NewClient(t.client.Client).DeleteTopic(ctx, t.name)
		if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("delete it: %w %s", err, resp.ErrMessage)
		}
		return nil
	})
}
