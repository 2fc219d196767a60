package simcluster

import (
	"maps"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
)

// AcceptValue gives the cluster a conversion that no known release has: in any table's column of this name, text
// loads as the value as does. It holds for Routine Load and Stream Load in every format, and outlasts Heal.
// text is a CSV field, or a JSON or Avro scalar without its quotes.
func (c *Cluster) AcceptValue(column, text, as string) { c.addRule(column, text, schema.Text(as)) }

// RejectValue is the opposite of AcceptValue: text fails to convert, and so becomes NULL unless the load is strict.
func (c *Cluster) RejectValue(column, text string) { c.addRule(column, text, schema.Value{}) }

func (c *Cluster) addRule(column, text string, v schema.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rules := ingest.Rules{}
	maps.Copy(rules, c.rules) // loads in flight read the old ones without the lock
	rules[ingest.RuleKey{Column: column, Text: text}] = v
	c.rules = rules
}
