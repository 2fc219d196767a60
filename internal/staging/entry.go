package staging

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// entryYAML writes each string as JSON, which YAML reads too.
func entryYAML(e config.StagedJob) string {
	var b strings.Builder
	fmt.Fprintf(&b, "staging:\n  jobs:\n    - job: %s\n", quoteJSON(e.Job.String()))
	put := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&b, "      %s: %s\n", key, quoteJSON(value))
		}
	}
	put("target", e.Target)
	put("columns", e.Columns)
	put("where", e.Where)
	if len(e.Partitions) > 0 {
		list, _ := json.Marshal(e.Partitions) // strings always encode
		fmt.Fprintf(&b, "      partitions: %s\n", list)
	}
	put("order_by", e.OrderBy)
	put("timezone", e.TimeZone)
	if l := e.Line; l != nil {
		b.WriteString("      line:\n")
		put("  format", l.Format)
		put("  jsonpaths", l.JSONPaths)
		put("  json_root", l.JSONRoot)
		put("  separator", exactly(l.Separator))
		if l.TrimSpace {
			b.WriteString("        trim_space: true\n")
		}
	}
	if len(e.Contracts) > 0 {
		b.WriteString("      contracts:\n")
	}
	for _, c := range e.Contracts {
		fmt.Fprintf(&b, "        - {name: %s, check: %s, action: %s}\n", quoteJSON(c.Name), quoteJSON(c.Check), c.Action)
	}
	return b.String()
}

// exactly spells a separator in hex if it has a blank at either end, which the config would drop.
func exactly(separator string) string {
	if strings.TrimSpace(separator) == separator {
		return separator
	}
	return fmt.Sprintf("0x%x", starrocks.DecodeDelimiter(separator))
}
