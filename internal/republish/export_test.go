package republish

import "time"

// Hurry ends the publisher's rest, which follows the machine's speed.
func (p *Publisher) Hurry() { p.restUntil = time.Time{} }
