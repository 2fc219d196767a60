package simcluster

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
	"github.com/srdlq/srdlq/test/simcluster/warehouse"
)

// defaultConfig holds the FE settings that the simulator obeys.
func defaultConfig(v schema.Version) map[string]string {
	config := map[string]string{
		"empty_load_as_error":                    "true",
		"label_clean_interval_second":            "14400",
		"label_keep_max_num":                     "1000",
		"label_keep_max_second":                  "259200",
		"max_routine_load_task_concurrent_num":   "5",
		"routine_load_unstable_threshold_second": "3600",
	}
	if v >= schema.V33 {
		config["stream_load_task_keep_max_num"] = "1000"
		config["stream_load_task_keep_max_second"] = "259200"
		config["loads_history_sync_interval_second"] = "60"
		config["loads_history_retained_days"] = "30"
		config["max_show_proc_transactions_entry"] = "2000"
	}
	if v >= schema.V42 {
		config["rejected_records_retained_days"] = "7"
	}
	return config
}

// setting returns a numeric setting, or 0 if the release lacks it.
func (c *Cluster) setting(key string) int {
	n, _ := strconv.Atoi(c.config[key]) // setConfig has checked it
	return n
}

func (c *Cluster) seconds(key string) time.Duration {
	return time.Duration(c.setting(key)) * time.Second
}

func (c *Cluster) days(key string) time.Duration {
	return time.Duration(c.setting(key)) * 24 * time.Hour
}

func isBoolean(text string) bool { return text == "true" || text == "false" }

func (c *Cluster) setConfig(s *warehouse.Session, p sqlparse.Property) error {
	if err := c.wh.CheckSystem(s.User(), "OPERATE"); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old, known := c.config[p.Key]
	_, err := strconv.ParseUint(p.Value, 10, 31)
	switch {
	case !known || p.Key == "label_clean_interval_second":
		return refuse("Config '%s' does not exist or is not mutable", p.Key)
	case isBoolean(old) && !isBoolean(p.Value), !isBoolean(old) && err != nil:
		return refuse("Failed to set config '%s'. err: invalid value %s", p.Key, p.Value)
	}
	c.config[p.Key] = p.Value
	return nil
}

func (c *Cluster) showConfig(s *warehouse.Session, _ *sqlparse.AdminShowConfig) (*warehouse.Result, error) {
	if err := c.wh.CheckSystem(s.User(), "OPERATE"); err != nil {
		return nil, err
	}
	return resultOf("Key AliasNames Value Type IsMutable Comment", mapSlice(slices.Sorted(maps.Keys(c.config)), func(key string) Row {
		row := Row{
			"Key": key, "AliasNames": "[]", "Value": c.config[key], "Type": "int", "Comment": "",
			"IsMutable": strconv.FormatBool(key != "label_clean_interval_second"),
		}
		if isBoolean(c.config[key]) {
			row["Type"] = "boolean"
		}
		return row
	})), nil
}
