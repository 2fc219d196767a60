package warehouse

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must not depend on the machine.

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

type variable struct {
	kind     schema.Kind
	initial  string
	since    schema.Version
	readOnly bool
}

var variables = map[string]variable{
	"auto_increment_increment": {kind: schema.BigInt, initial: "1"},
	"autocommit":               {kind: schema.Boolean, initial: "1"},
	"character_set_client":     {kind: schema.Varchar, initial: "utf8"},
	"character_set_connection": {kind: schema.Varchar, initial: "utf8"},
	"character_set_database":   {kind: schema.Varchar, initial: "utf8"},
	"character_set_results":    {kind: schema.Varchar, initial: "utf8"},
	"character_set_server":     {kind: schema.Varchar, initial: "utf8"},
	"collation_connection":     {kind: schema.Varchar, initial: "utf8_general_ci"},
	"collation_database":       {kind: schema.Varchar, initial: "utf8_general_ci"},
	"collation_server":         {kind: schema.Varchar, initial: "utf8_general_ci"},
	"enable_insert_strict":     {kind: schema.Boolean, initial: "1"},
	"enable_load_profile":      {kind: schema.Boolean, initial: "0"},
	"enable_profile":           {kind: schema.Boolean, initial: "0"},
	"group_concat_max_len":     {kind: schema.BigInt, initial: "1024"},
	"insert_max_filter_ratio":  {kind: schema.Double, initial: "0", since: schema.V35},
	"insert_timeout":           {kind: schema.BigInt, initial: "14400", since: schema.V35},
	"interactive_timeout":      {kind: schema.BigInt, initial: "3600"},
	"lower_case_table_names":   {kind: schema.BigInt, initial: "0", readOnly: true},
	"max_allowed_packet":       {kind: schema.BigInt, initial: "33554432"},
	"net_read_timeout":         {kind: schema.BigInt, initial: "60"},
	"net_write_timeout":        {kind: schema.BigInt, initial: "60"},
	"pipeline_dop":             {kind: schema.BigInt, initial: "0"},
	"query_mem_limit":          {kind: schema.BigInt, initial: "0"},
	"query_timeout":            {kind: schema.BigInt, initial: "300"},
	"sql_mode":                 {kind: schema.Varchar, initial: "ONLY_FULL_GROUP_BY"},
	"sql_safe_updates":         {kind: schema.BigInt, initial: "0"},
	"sql_select_limit":         {kind: schema.BigInt, initial: "9223372036854775807"},
	"system_time_zone":         {kind: schema.Varchar, readOnly: true},
	"time_zone":                {kind: schema.Varchar},
	"transaction_isolation":    {kind: schema.Varchar, initial: "REPEATABLE-READ"},
	"tx_isolation":             {kind: schema.Varchar, initial: "REPEATABLE-READ"},
	"version":                  {kind: schema.Varchar, readOnly: true},
	"version_comment":          {kind: schema.Varchar, readOnly: true},
	"wait_timeout":             {kind: schema.BigInt, initial: "28800"},
}

// settings are the values of the variables. They never change, so sessions share them: with makes new ones.
type settings struct {
	values map[string]string
	zone   *time.Location
}

func defaultSettings(opts Options) settings {
	values := map[string]string{}
	for name, v := range variables {
		if opts.Version >= v.since {
			values[name] = v.initial
		}
	}
	values["system_time_zone"], values["version_comment"], values["version"] = opts.TimeZone, opts.Release, "5.1.0"
	if opts.Version >= schema.V35 {
		values["version"] = "8.0.33"
	}
	return settings{values: values}.with("time_zone", opts.TimeZone)
}

func (s settings) get(name string) (datum, schema.Type) {
	text, ok := s.values[name]
	if !ok {
		panic(coded(1193, "HY000", "Unknown system variable '%s', the most similar variables are {}", name))
	}
	t := schema.Type{Kind: variables[name].kind}
	if t.Kind.IsString() {
		t = varcharType
	}
	return parse(text, t), t
}

func (s settings) integer(name string) int64 {
	d, _ := s.get(name)
	return d.(int64)
}

func (s settings) with(name, text string) settings {
	_, t := s.get(name)
	if variables[name].readOnly {
		panic(coded(1238, "HY000", "Variable '%s' is a read only variable", name))
	}
	if on := slices.Index([]string{"OFF", "ON"}, strings.ToUpper(text)); on >= 0 && t.Kind == schema.Boolean {
		text = strconv.Itoa(on)
	}
	v, ok := schema.Cast(text, t)
	switch n, _ := toDatum(v, t).(int64); {
	case !ok:
		panic(coded(1232, "42000", "Incorrect argument type to variable '%s'", name))
	case name == "query_timeout" && (n < 1 || n > 259200):
		panic(semantic("query_timeout must be between 1 and 259200"))
	case name == "sql_mode" && !strings.EqualFold(text, variables[name].initial):
		panic(unsupported("changing sql_mode"))
	case name == "time_zone":
		zone, err := ParseZone(text)
		if err != nil {
			panic(err)
		}
		s.zone = zone
	}
	s.values = maps.Clone(s.values)
	s.values[name] = v.Text
	return s
}

var (
	offsetPattern = regexp.MustCompile(`^([+-]?)(\d{1,2}):([0-5]\d)$`)
	zones         sync.Map // time.LoadLocation reads a file each time
)

// ParseZone reads a time zone as StarRocks does: a name, or an offset such as +08:00.
func ParseZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone := findZone(name)
	if zone == nil {
		return nil, coded(1298, "HY000", "Unknown or incorrect time zone: '%s'", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

func findZone(name string) *time.Location {
	if m := offsetPattern.FindStringSubmatch(name); m != nil {
		offset, _ := time.ParseDuration(m[1] + m[2] + "h" + m[3] + "m")
		if offset < -12*time.Hour || offset > 14*time.Hour {
			return nil
		}
		return time.FixedZone(name, int(offset.Seconds()))
	}
	if name == "CST" {
		name = "Asia/Shanghai"
	}
	if name != "UTC" && !strings.Contains(name, "/") {
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}

// set changes nothing unless every item is valid. SET GLOBAL changes the session's value too.
func (a *analyzer) set(stmt *sqlparse.Set) (session settings) {
	session, globals := a.settings, a.w.globals
	for _, item := range stmt.Items {
		if item.Name == "names" {
			checkCharset(item.Value)
			continue
		}
		text := globals.values[item.Name]
		if item.Value != nil {
			n := a.constantOf(item.Value)
			text = toValue(n.value, n.typ).Text
		} else if item.Global {
			text = defaultSettings(a.w.opts).values[item.Name]
		}
		if session = session.with(item.Name, text); item.Global {
			a.w.require(a.user, systemTarget, "", "OPERATE")
			globals = globals.with(item.Name, text)
		}
	}
	a.w.globals = globals
	return session
}

func checkCharset(name sqlparse.Expr) {
	if l, ok := name.(*sqlparse.Literal); ok {
		if charset := strings.ToLower(l.Text); !strings.HasPrefix(charset, "utf8") && charset != "gbk" {
			panic(semantic("charset name %s is not supported", l.Text))
		}
	}
}

func (s settings) show() *Result {
	r := &Result{Columns: textColumns("Variable_name", "Value")}
	for _, name := range slices.Sorted(maps.Keys(s.values)) {
		text := s.values[name]
		if variables[name].kind == schema.Boolean {
			text = strconv.FormatBool(text == "1")
		}
		r.Rows = append(r.Rows, texts(name, text))
	}
	return r
}
