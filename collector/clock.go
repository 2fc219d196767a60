package collector

import (
	"context"
	"time"
)

// clockSlack is how far one of StarRocks' times, in whole seconds, can be from the same moment by Client.Now.
const clockSlack = 3 * time.Second

// clockReading pairs the cluster's time with this machine's monotonic clock.
type clockReading struct{ cluster, local time.Time }

// noteClockSetBack tells the jobs if the cluster's clock has fallen behind since the last poll, as it also does when an FE
// with a slower clock takes over.
func (c *Collector) noteClockSetBack() {
	prev := c.clock
	c.clock = clockReading{c.client.Now(), time.Now()}
	if back := c.clock.local.Sub(prev.local) - c.clock.cluster.Sub(prev.cluster); !prev.local.IsZero() && back > time.Second {
		for _, j := range c.jobs {
			j.setBack += back
		}
	}
}

// allowForClockJump reads the clock again. If it has jumped ahead during the poll, tasks that the poll counted may be
// dated after the jump. If it cannot be read, the first reading stands.
func (c *Collector) allowForClockJump(ctx context.Context, surveyed []DatabaseJobs) {
	jump, _ := c.client.ClockAhead(ctx)
	for i := range surveyed {
		surveyed[i].AnsweredAt = surveyed[i].AnsweredAt.Add(jump)
	}
}
