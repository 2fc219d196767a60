package staging

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/internal/clauses"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/kafka"
	"github.com/srdlq/srdlq/starrocks"
)

// routineLoad is a CREATE ROUTINE LOAD.
type routineLoad struct {
	name      config.QualifiedName
	table     string
	settings  starrocks.Settings
	clauses   clauses.Clauses
	source    starrocks.Source
	warehouse string
	custom    map[string]string // by their names in the statement
	secrets   map[string]string // those that are never printed
}

const masked = "******"

// ownGroup matches the group that StarRocks makes up for a job that names none.
var ownGroup = regexp.MustCompile(`_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// position is where a job starts, as kafka_partitions and kafka_offsets. The zero value leaves it to the default.
type position struct{ partitions, offsets string }

func (r routineLoad) statement(from position, reveal bool) raw {
	s := r.settings
	var load []raw
	add := func(set bool, template string, args ...any) {
		if set {
			load = append(load, starrocks.SQL(template, args...))
		}
	}
	add(s.Format == "csv" && s.ColumnSeparator != "", "COLUMNS TERMINATED BY ?", s.ColumnSeparator)
	add(s.Format == "csv" && s.RowDelimiter != "" && s.RowDelimiter != "\n", "ROWS TERMINATED BY ?", s.RowDelimiter)
	add(len(r.clauses.Columns) > 0, "COLUMNS (?)", raw(columnsText(r.clauses.Columns, true)))
	add(r.clauses.Where != "", "WHERE ?", raw(r.clauses.Where))
	add(len(s.Partitions) > 0, "PARTITION (?)", quoteAll(s.Partitions))

	source := pairs("kafka_broker_list", strings.Join(r.source.Brokers, ","), "kafka_topic", r.source.Topic,
		"kafka_partitions", from.partitions, "kafka_offsets", from.offsets)
	custom := maps.Clone(r.custom)
	for key, secret := range r.secrets {
		if custom[key] = masked; reveal {
			custom[key] = secret
		}
	}
	for _, key := range slices.Sorted(maps.Keys(custom)) {
		source = append(source, pairs(key, custom[key])...)
	}
	head := starrocks.SQL("CREATE ROUTINE LOAD ? ON ?", starrocks.Name(r.name.Database, r.name.Name), starrocks.Name(r.table))
	if load != nil {
		head += "\n" + starrocks.Join(load, ",\n")
	}
	return starrocks.SQL("?\nPROPERTIES (?) FROM KAFKA (?)", head, lines(r.properties(), ","), lines(source, ","))
}

func (r routineLoad) properties() []raw {
	s := r.settings
	number := func(n int64) string { return strings.TrimLeft(strconv.FormatInt(n, 10), "0") }
	char := func(b byte) string { return strings.Trim(string([]byte{b}), "\x00") }
	flag := func(set bool) string { return strings.TrimSuffix(strconv.FormatBool(set), "false") }
	ratio := ""
	if s.MaxFilterRatio < 1 {
		ratio = strconv.FormatFloat(s.MaxFilterRatio, 'f', -1, 64)
	}
	return pairs("format", s.Format, "jsonpaths", s.JSONPaths, "json_root", s.JSONRoot, "strip_outer_array", flag(s.StripOuterArray),
		"enclose", char(s.Enclose), "escape", char(s.Escape), "trim_space", flag(s.TrimSpace),
		"strict_mode", flag(s.Strict), "timezone", s.TimeZone, "merge_condition", s.MergeCondition,
		"max_error_number", number(s.MaxErrorNumber), "max_filter_ratio", ratio, "log_rejected_record_num", number(s.LogRejectedRecords),
		"pause_on_fatal_parse_error", flag(s.PauseOnParseError != nil && *s.PauseOnParseError),
		"desired_concurrent_number", number(s.DesiredConcurrency), "max_batch_interval", number(s.BatchIntervalSecs), "max_batch_rows", number(s.MaxBatchRows),
		"task_consume_second", number(s.TaskConsumeSecs), "task_timeout_second", number(s.TaskTimeoutSecs), "warehouse", r.warehouse)
}

// pairs takes keys and values in turn, and leaves out those without a value.
func pairs(items ...string) (list []raw) {
	for pair := range slices.Chunk(items, 2) {
		if pair[1] != "" {
			list = append(list, starrocks.SQL("? = ?", pair[0], pair[1]))
		}
	}
	return list
}

func quoteAll(names []string) (quoted []raw) {
	for _, name := range names {
		quoted = append(quoted, starrocks.Name(name))
	}
	return quoted
}

func columnsText(items []clauses.Item, withFields bool) string {
	var entries []string
	for _, item := range items {
		if name := string(starrocks.Name(item.Name)); item.Expr != "" {
			entries = append(entries, name+" = "+item.Expr)
		} else if withFields {
			entries = append(entries, name)
		}
	}
	return strings.Join(entries, ", ")
}

// jobDetail is what [starrocks.Job] leaves out, some of it because it may be secret.
type jobDetail struct {
	Properties struct {
		Warehouse string `json:"warehouse"`
	} `json:"JobProperties"`
	Source struct {
		Partitions string `json:"currentKafkaPartitions"`
	} `json:"DataSourceProperties"`
	Custom map[string]string `json:"CustomProperties"`
}

func readDetail(ctx context.Context, client *starrocks.Client, job starrocks.Job) (jobDetail, error) {
	rows, err := starrocks.Select[jobDetail](ctx, client, "SHOW ROUTINE LOAD FOR ?", starrocks.Name(job.Database, job.Name))
	if err == nil && len(rows) != 1 {
		err = fmt.Errorf("%d jobs have that name", len(rows))
	}
	if err != nil {
		return jobDetail{}, fmt.Errorf("read job %s: %w", job.FullName(), err)
	}
	return rows[0], nil
}

// setCustom takes a job's Kafka properties, by their names in the statement, and the configured secrets for those masked.
func (r *routineLoad) setCustom(properties, configured map[string]string) error {
	r.custom, r.secrets = map[string]string{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		switch value := properties[key]; {
		case value == masked && configured[key] == "":
			return fmt.Errorf("StarRocks masks its %s: give that in the config, under job_secrets in the entry of kafka.clusters for %s",
				key, strings.Join(r.source.Brokers, ","))
		case value == masked:
			r.secrets[key] = configured[key]
		case kafka.IsSecret(key):
			r.secrets[key] = value
		case key != "property.group.id" || !ownGroup.MatchString(value):
			r.custom[key] = value
		}
	}
	return nil
}

// scrub keeps secrets out of an error, which may quote the statement.
func (r routineLoad) scrub(text string) string {
	for _, secret := range r.secrets {
		text = display.HideSecret(text, secret)
	}
	return text
}

// positionOf returns where a job would read next.
func positionOf(job starrocks.Job, detail jobDetail) (position, error) {
	var partitions, offsets []string
	for _, partition := range slices.Sorted(maps.Keys(job.Offsets)) {
		partitions, offsets = append(partitions, fmt.Sprint(partition)), append(offsets, fmt.Sprint(job.Offsets[partition]))
	}
	current := strings.FieldsFunc(detail.Source.Partitions, func(r rune) bool { return r == ',' || r == ' ' })
	if len(partitions) == 0 || slices.ContainsFunc(current, func(p string) bool { return !slices.Contains(partitions, p) }) {
		return position{}, fmt.Errorf("job %s does not yet know its offset in every partition: let it run for a moment", job.FullName())
	}
	return position{strings.Join(partitions, ","), strings.Join(offsets, ",")}, nil
}
