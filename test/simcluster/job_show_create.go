package simcluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// showCreateJob prints a statement that, like StarRocks', may well not parse.
func (c *Cluster) showCreateJob(s *warehouse.Session, stmt *sqlparse.ShowCreateRoutineLoad) (*warehouse.Result, error) {
	const heading = "Job Create"
	d, err := c.showDatabase(s, stmt.Job.DB)
	if err != nil {
		return nil, err
	}
	var rows []Row
	if j := d.liveJob(stmt.Job.Name); j != nil {
		rows = []Row{{"Job": j.name, "Create": "CREATE ROUTINE LOAD " + d.name + "." + j.name + " on " + j.tableName +
			c.printClauses(j) + "\nPROPERTIES\n" + printPairs(c.propertyPairs(j.props)) + "\nFROM KAFKA\n" + printPairs(j.sourcePairs()) + ";"}}
	}
	result := resultOf(heading, rows)
	result.Columns[1].Name = "Create Job"
	return result, nil
}

func (c *Cluster) printClauses(j *job) (text string) {
	if typed := j.clauses.ColumnSeparator; typed != nil {
		text += "\n COLUMNS TERMINATED BY '" + *typed + "'"
	}
	if j.clauses.Columns != nil {
		text += ",\nCOLUMNS (" + strings.Join(sqlparse.PrintColumns(j.clauses.Columns, c.opts.Version, c.since(schema.V42)), ", ") + ")"
	}
	if j.clauses.Partitions != nil {
		text += ",\nPARTITIONS (" + strings.Join(j.clauses.Partitions, ", ") + ")"
	}
	if j.clauses.Where != nil {
		text += ",\nWHERE " + sqlparse.Print(j.clauses.Where, c.opts.Version)
	}
	return text
}

func printPairs(pairs [][2]string) string {
	return "(\n" + strings.Join(mapSlice(pairs, func(p [2]string) string { return `"` + p[0] + `"="` + p[1] + `"` }), ",\n") + "\n)"
}

func (c *Cluster) propertyPairs(p jobProperties) [][2]string {
	pairs := [][2]string{
		{"desired_concurrent_number", itoa(p.concurrency)}, {"max_error_number", itoa(p.maxErrors)},
		{"max_filter_ratio", javaDouble(p.maxFilterRatio)}, {"max_batch_interval", itoa(p.intervalSeconds)},
		{"max_batch_rows", itoa(p.maxBatchRows)}, {"task_consume_second", itoa(p.consumeSeconds)},
		{"task_timeout_second", itoa(p.timeoutSeconds)}, {"format", p.formatName()}, {"jsonpaths", p.json.Paths},
		{"strip_outer_array", strconv.FormatBool(p.json.StripOuterArray)}, {"json_root", p.json.Root},
		{"strict_mode", strconv.FormatBool(p.strict)},
		{when(c.since(schema.V33), "pause_on_fatal_parse_error"), strconv.FormatBool(p.pauseOnParseError)},
		{"timezone", p.timeZone}, {"partial_update", strconv.FormatBool(p.partial)},
		{when(p.mergeCondition != "", "merge_condition"), p.mergeCondition},
		{"trim_space", strconv.FormatBool(p.csv.TrimSpace)}, {"enclose", itoa(p.csv.Enclose)}, {"escape", itoa(p.csv.Escape)},
		{"log_rejected_record_num", itoa(p.recordLimit)}, {when(c.showsWarehouse(), "warehouse"), defaultWarehouse},
	}
	return slices.DeleteFunc(pairs, func(p [2]string) bool { return p[0] == "" })
}

func (j *job) sourcePairs() [][2]string {
	k := j.kafka
	pairs := [][2]string{{"kafka_broker_list", k.brokers}, {"kafka_topic", k.topic}}
	if k.chosen == nil {
		pairs = append(pairs, [2]string{"kafka_partitions", strings.Join(mapSlice(j.partitions, itoa), ",")})
	} else {
		chosen := slices.SortedFunc(slices.Values(k.chosen), func(a, b startOffset) int { return cmp.Compare(a.partition, b.partition) })
		pairs = append(pairs,
			[2]string{"kafka_partitions", strings.Join(mapSlice(chosen, func(s startOffset) string { return itoa(s.partition) }), ",")},
			[2]string{"kafka_offsets", strings.Join(mapSlice(chosen, func(s startOffset) string { return s.offset }), ",")})
	}
	if k.registry != "" {
		pairs = append(pairs, [2]string{registryURL, k.shownRegistry()})
	}
	custom := k.masked()
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		if key != "group.id" || !k.ownGroup {
			pairs = append(pairs, [2]string{"property." + key, custom[key]})
		}
	}
	return pairs
}
