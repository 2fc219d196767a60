package simcluster

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/srdlq/srdlq/test/simcluster/ingest"
	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// jobProperties are a job's PROPERTIES. The intervals are only printed: tasks run in rounds.
type jobProperties struct {
	loadSettings
	concurrency, maxErrors, maxBatchRows            int64
	intervalSeconds, consumeSeconds, timeoutSeconds int64
	pauseOnParseError                               bool
}

func isAlterable(key string) bool {
	return slices.Contains([]string{
		"desired_concurrent_number", "max_error_number", "max_filter_ratio", "max_batch_interval", "max_batch_rows",
		"max_batch_size", "jsonpaths", "json_root", "strip_outer_array", "task_timeout_second", "task_consume_second",
		"pause_on_fatal_parse_error", "strict_mode", "timezone",
	}, key)
}

func (p *jobProperties) setAll(list sqlparse.Properties, v schema.Version) error {
	for _, item := range list {
		if err := p.set(item, v); err != nil {
			return err
		}
	}
	_, consume := list.Get("task_consume_second")
	_, timeout := list.Get("task_timeout_second")
	switch {
	case consume && !timeout:
		p.timeoutSeconds = 4 * p.consumeSeconds
	case timeout && !consume:
		p.consumeSeconds = p.timeoutSeconds / 4
	case p.timeoutSeconds <= p.consumeSeconds:
		return refuse("task_timeout_second must be larger than task_consume_second")
	}
	return nil
}

func (p *jobProperties) set(item sqlparse.Property, v schema.Version) error {
	switch key := item.Key; {
	case key == "desired_concurrent_number":
		return setNumber(&p.concurrency, item, 1)
	case key == "max_error_number":
		return setNumber(&p.maxErrors, item, 0)
	case key == "max_batch_interval":
		return setNumber(&p.intervalSeconds, item, 5)
	case key == "max_batch_rows":
		return setNumber(&p.maxBatchRows, item, 200000)
	case key == "max_batch_size": // accepted, and obeyed by no release
		return setNumber(new(int64), item, 1)
	case key == "task_consume_second":
		return setNumber(&p.consumeSeconds, item, 1)
	case key == "task_timeout_second":
		return setNumber(&p.timeoutSeconds, item, 1)
	case key == "pause_on_fatal_parse_error" && v >= schema.V33:
		return setBoolean(&p.pauseOnParseError, item)
	case key == "warehouse" && v >= schema.V33:
		return nil
	}
	return p.loadSettings.set(item, v)
}

func (s *loadSettings) set(item sqlparse.Property, v schema.Version) (err error) {
	switch item.Key {
	case "format":
		return s.setFormat(item.Value)
	case "max_filter_ratio":
		if s.maxFilterRatio, err = strconv.ParseFloat(item.Value, 64); err != nil || math.IsNaN(s.maxFilterRatio) {
			return refuse("Incorrect format of max_filter_ratio")
		}
		if s.maxFilterRatio < 0 || s.maxFilterRatio > 1 {
			return refuse("max_filter_ratio must between 0.0 and 1.0.")
		}
	case "jsonpaths":
		s.json.Paths = item.Value
	case "json_root":
		s.json.Root = item.Value
	case "strip_outer_array":
		s.json.StripOuterArray = strings.EqualFold(item.Value, "true")
	case "envelope":
		if s.json.Debezium = strings.EqualFold(item.Value, "debezium"); v < schema.V42 {
			return refuse("envelope is invalid property")
		}
	case "strict_mode":
		return setBoolean(&s.strict, item)
	case "partial_update":
		return setBoolean(&s.partial, item)
	case "trim_space":
		return setBoolean(&s.csv.TrimSpace, item)
	case "enclose":
		s.csv.Enclose = (item.Value + "\x00")[0]
	case "escape":
		s.csv.Escape = (item.Value + "\x00")[0]
	case "merge_condition":
		s.mergeCondition = item.Value
	case "timezone":
		s.timeZone = item.Value
		_, err = warehouse.ParseZone(item.Value)
	case "log_rejected_record_num":
		return setNumber(&s.recordLimit, item, -1)
	default:
		return refuse("%s is invalid property", item.Key)
	}
	return err
}

func (s *loadSettings) setFormat(name string) error {
	switch strings.ToLower(name) {
	case "csv":
		s.format = ingest.CSV
	case "json":
		s.format = ingest.JSON
	case "avro":
		s.format = ingest.Avro
	default:
		return refuse("Format type is invalid. format=`%s`", name)
	}
	return nil
}

func setNumber(n *int64, item sqlparse.Property, least int64) (err error) {
	if *n, err = strconv.ParseInt(item.Value, 10, 64); err != nil || *n < least {
		return refuse("%s should >= %d", item.Key, least)
	}
	return nil
}

func setBoolean(b *bool, item sqlparse.Property) error {
	if *b = strings.EqualFold(item.Value, "true"); !*b && !strings.EqualFold(item.Value, "false") {
		return refuse("%s should be a boolean", item.Key)
	}
	return nil
}

const (
	offsetBeginning = "OFFSET_BEGINNING"
	offsetEnd       = "OFFSET_END"
	defaultOffsets  = "kafka_default_offsets"
	registryURL     = "confluent.schema.registry.url"
)

// kafkaProperties are a job's FROM KAFKA clause.
type kafkaProperties struct {
	brokers, topic string
	registry       string
	custom         map[string]string // without "property."
	chosen         []startOffset     // kafka_partitions; nil means all
	ownGroup       bool              // group.id was made up
}

// startOffset is a partition with its item of kafka_offsets: a number, offsetBeginning or offsetEnd.
type startOffset struct {
	partition int32
	offset    string
}

var brokerPattern = regexp.MustCompile(`^[-A-Za-z0-9+&@#/%?=~_|!:,.;\[\]]+[-A-Za-z0-9+&@#/%=~_|]$`)

// set takes a FROM KAFKA clause, and returns the offsets that it names.
func (k *kafkaProperties) set(list sqlparse.Properties) ([]startOffset, error) {
	for _, item := range list {
		switch key, isCustom := strings.CutPrefix(item.Key, "property."); {
		case isCustom && key == defaultOffsets && offsetWord(item.Value) == "":
			return nil, refuse("Invalid %s: '%s'. Expected values should be an integer, %s, or %s", key, item.Value, offsetBeginning, offsetEnd)
		case isCustom:
			k.custom[key] = item.Value
		case key == "kafka_broker_list":
			if k.brokers = strings.ReplaceAll(item.Value, " ", ""); k.brokers != "" && !brokerPattern.MatchString(k.brokers) {
				return nil, refuse("kafka_broker_list:%s not match pattern %s", k.brokers, brokerPattern)
			}
		case key == "kafka_topic":
			k.topic = strings.ReplaceAll(item.Value, " ", "")
		case key == registryURL:
			k.registry = item.Value
		case key != "kafka_partitions" && key != "kafka_offsets":
			return nil, refuse("%s is invalid kafka custom property", key)
		}
	}
	switch {
	case k.brokers == "":
		return nil, refuse("kafka_broker_list is a required property")
	case k.topic == "":
		return nil, refuse("kafka_topic is a required property")
	}
	return k.startOffsets(list)
}

func (k *kafkaProperties) startOffsets(list sqlparse.Properties) ([]startOffset, error) {
	var starts []startOffset
	if partitions, ok := list.Get("kafka_partitions"); ok {
		for item := range strings.SplitSeq(partitions, ",") {
			p, err := strconv.ParseInt(strings.TrimSpace(item), 10, 32)
			if err != nil {
				return nil, refuse("Invalid kafka_partitions: '%s'. Expected values should be an integer", item)
			}
			starts = append(starts, startOffset{int32(p), k.defaultOffset()})
		}
	}
	offsets, ok := list.Get("kafka_offsets")
	if !ok {
		return starts, nil
	}
	items := strings.Split(offsets, ",")
	if len(items) != len(starts) {
		return nil, refuse("Partitions number should be equals to offsets number")
	}
	for i, item := range items {
		if starts[i].offset = offsetWord(item); starts[i].offset == "" {
			return nil, refuse("Invalid kafka_offsets: '%s'. Expected values should be an integer, %s, or %s", item, offsetBeginning, offsetEnd)
		}
	}
	return starts, nil
}

// offsetWord returns an offset in its canonical spelling, or "" if it is none.
func offsetWord(typed string) string {
	word := strings.ToUpper(strings.TrimSpace(typed))
	if _, err := strconv.ParseUint(word, 10, 63); err != nil && word != offsetBeginning && word != offsetEnd {
		return ""
	}
	return word
}

func (k *kafkaProperties) defaultOffset() string {
	if typed, ok := k.custom[defaultOffsets]; ok {
		return offsetWord(typed)
	}
	return offsetEnd
}

func (k *kafkaProperties) source() source {
	return source{topic: k.topic, uncommitted: k.custom["isolation.level"] == "read_uncommitted"}
}

// shownRegistry leaves the credentials out of the registry's URL, unless they hold an @ themselves.
func (k *kafkaProperties) shownRegistry() string {
	parts := strings.Split(k.registry, "@")
	if len(parts) != 2 || len(parts[0]) < len("https") {
		return k.registry
	}
	return cmp.Or(when(strings.HasPrefix(parts[0], "https"), "https://"), "http://") + parts[1]
}

// masked hides what the FE hides, which is not every secret.
func (k *kafkaProperties) masked() map[string]string {
	shown := make(map[string]string, len(k.custom))
	for key, value := range k.custom {
		if shown[key] = value; strings.Contains(key, "password") || strings.Contains(key, "secret") {
			shown[key] = "******"
		}
	}
	return shown
}
