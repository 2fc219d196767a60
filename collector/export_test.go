package collector

import "cmp"

// SetBounds lowers the fixed limits that are not 0, so that a test reaches them quickly.
func (c *Collector) SetBounds(queued, openWindows int) {
	c.bounds = bounds{cmp.Or(queued, c.bounds.queued), cmp.Or(openWindows, c.bounds.openWindows)}
}
