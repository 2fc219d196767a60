package warehouse

import (
	"strings"
	"time"

	"github.com/srdlq/srdlq/test/simcluster/schema"
	"github.com/srdlq/srdlq/test/simcluster/sqlparse"
)

// A DATE or DATETIME has no zone. In Go it is a time.Time in UTC that shows the same clock.

// dateShifts are the functions that take an INTERVAL, and whether each goes back in time.
var dateShifts = map[string]bool{"date_add": false, "adddate": false, "date_sub": true, "subdate": true}

var (
	unitMonths = map[string]int64{"year": 12, "quarter": 3, "month": 1}
	unitMicros = map[string]int64{
		"week": 7 * 86400e6, "day": 86400e6, "hour": 3600e6, "minute": 60e6, "second": 1e6, "millisecond": 1e3, "microsecond": 1,
	}
)

const lastUnixSecond = 253402243199

func timeFunctions() map[string]function {
	part := func(f func(time.Time) int) function {
		return pure("t", intType, func(x arguments) datum { return int64(f(x.time(0))) })
	}
	table := map[string]function{
		"now current_timestamp localtime localtimestamp": {"|i", now},

		"utc_timestamp":        fixed(datetimeType, func(a *analyzer) datum { return a.now.UTC().Format(time.DateTime) }),
		"curdate current_date": fixed(dateType, func(a *analyzer) datum { return a.now.In(a.settings.zone).Format(time.DateOnly) }),
		"unix_timestamp":       {"|as", unixTimestamp},
		"from_unixtime":        {"i|s", fromUnixtime},
		"convert_tz":           pure("tss", datetimeType, convertZone),
		"date_trunc":           {"sa", dateTrunc},
		"date_format":          pure("ts", varcharType, func(x arguments) datum { return formatTime(x.time(0), x.str(1)) }),
		"str_to_date":          {"ss", strToDate},
		"str2date":             {"ss", func(a *analyzer, name string, x []node) node { return a.cast(strToDate(a, name, x), dateType) }},
		"date to_date":         pure("t", dateType, func(x arguments) datum { return x.str(0)[:len(time.DateOnly)] }),
		"timestamp":            pure("t", datetimeType, func(x arguments) datum { return x[0] }),
		"timestampadd":         pure("sit", datetimeType, func(x arguments) datum { return datetime(add(x.time(2), x.int(1), x.unit(0))) }),
		"timestampdiff":        pure("stt", bigintType, func(x arguments) datum { return between(x.time(1), x.time(2), x.unit(0)) }),
		"datediff": pure("tt", intType, func(x arguments) datum {
			return between(truncateTime(x.time(1), "day"), truncateTime(x.time(0), "day"), "day")
		}),
		"year":           part(time.Time.Year),
		"quarter":        part(func(t time.Time) int { return (int(t.Month()) + 2) / 3 }),
		"month":          part(func(t time.Time) int { return int(t.Month()) }),
		"day dayofmonth": part(time.Time.Day),
		"dayofweek":      part(func(t time.Time) int { return int(t.Weekday()) + 1 }),
		"dayofyear":      part(time.Time.YearDay),
		"hour":           part(time.Time.Hour),
		"minute":         part(time.Time.Minute),
		"second":         part(time.Time.Second),
	}
	for _, unit := range []string{"year", "month", "week", "day", "hour", "minute", "second"} {
		table[unit+"s_add"] = pure("ti", datetimeType, func(x arguments) datum { return datetime(add(x.time(0), x.int(1), unit)) })
		table[unit+"s_sub"] = pure("ti", datetimeType, func(x arguments) datum { return datetime(add(x.time(0), -x.int(1), unit)) })
		table[unit+"s_diff"] = pure("tt", bigintType, func(x arguments) datum { return between(x.time(1), x.time(0), unit) })
	}
	return table
}

func (x arguments) time(i int) time.Time { return clock(x.str(i)) }
func (x arguments) unit(i int) string    { return strings.ToLower(x.str(i)) }

// clock reads a canonical DATE or DATETIME.
func clock(text string) time.Time {
	t, _ := time.Parse(time.DateTime[:min(len(text), len(time.DateTime))], text)
	return t
}

// datetime returns the DATETIME that t's clock shows.
func datetime(t time.Time) datum {
	switch {
	case t.Year() < 0 || t.Year() > 9999:
		return nil
	case t.Nanosecond() < 1000:
		return t.Format(time.DateTime)
	}
	return t.Format(time.DateTime + ".000000")
}

// inZone returns the moment at which a zone's clocks show t.
func inZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

func now(a *analyzer, name string, args []node) node {
	t := a.now.In(a.settings.zone)
	return a.strictCall(name, datetimeType, func(x arguments) datum {
		digits := x.intOr(0, 0)
		if digits < 0 || digits > 6 {
			panic(semantic("precision must be between 1 and 6"))
		}
		unit := time.Second
		for range digits {
			unit /= 10
		}
		return datetime(t.Truncate(unit))
	}, args...)
}

func unixTimestamp(a *analyzer, name string, args []node) node {
	if len(args) == 0 {
		return constant(a.now.Unix(), bigintType)
	}
	t, zone := args[0], a.settings.zone
	if len(args) == 2 {
		t = a.function("str_to_date", args...)
	}
	return a.strictCall(name, bigintType, func(x arguments) datum {
		if seconds := inZone(x.time(0), zone).Unix(); 0 <= seconds && seconds <= lastUnixSecond {
			return seconds
		}
		return int64(0)
	}, a.cast(t, datetimeType))
}

func fromUnixtime(a *analyzer, name string, args []node) node {
	zone := a.settings.zone
	return a.strictCall(name, varcharType, func(x arguments) datum {
		if x.int(0) < 0 || x.int(0) > lastUnixSecond {
			return nil
		}
		return formatTime(time.Unix(x.int(0), 0).In(zone), x.strOr(1, "%Y-%m-%d %T"))
	}, args...)
}

func convertZone(x arguments) datum {
	from, to := knownZone(x.str(1)), knownZone(x.str(2))
	if from == nil || to == nil {
		return nil
	}
	return datetime(inZone(x.time(0), from).In(to))
}

func knownZone(name string) *time.Location {
	zone, _ := ParseZone(name)
	return zone
}

func (s *scope) shift(base sqlparse.Expr, interval *sqlparse.Interval, back bool) node {
	n := s.cast(s.expr(interval.N), bigintType)
	if back {
		n = s.arithmetic("-", constant(int64(0), bigintType), n)
	}
	return s.function("timestampadd", constant(interval.Unit, varcharType), n, s.expr(base))
}

// add keeps the day within the month that it arrives in.
func add(t time.Time, n int64, unit string) time.Time {
	if months, ok := unitMonths[unit]; ok {
		moved := t.AddDate(0, int(n*months), 0)
		if moved.Day() != t.Day() {
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		return moved
	}
	return time.UnixMicro(t.UnixMicro() + n*unitMicros[unit]).UTC()
}

// between counts the whole units from one time to another.
func between(from, to time.Time, unit string) int64 {
	size, ok := unitMonths[unit]
	switch {
	case !ok:
		return (to.UnixMicro() - from.UnixMicro()) / unitMicros[unit]
	case to.Before(from):
		return -between(to, from, unit)
	}
	months := int64(to.Year()-from.Year())*12 + int64(to.Month()-from.Month())
	if to.Sub(truncateTime(to, "month")) < from.Sub(truncateTime(from, "month")) {
		months--
	}
	return months / size
}

func truncateTime(t time.Time, unit string) time.Time {
	if months, ok := unitMonths[unit]; ok {
		return time.Date(t.Year(), t.Month()-(t.Month()-1)%time.Month(months), 1, 0, 0, 0, 0, time.UTC)
	}
	// Go counts from a Monday, on which StarRocks' weeks begin too.
	return t.Truncate(time.Duration(unitMicros[unit]) * time.Microsecond)
}

func dateTrunc(a *analyzer, name string, args []node) node {
	unit, ok := args[0].value.(string)
	if !ok {
		panic(semantic("date_trunc requires first parameter must be a string constant"))
	}
	unit, t := strings.ToLower(unit), datetimeType
	shortest := int64(1)
	if args[1].typ.Kind == schema.Date {
		t, shortest = dateType, unitMicros["day"]
	}
	if unitMonths[unit] == 0 && unitMicros[unit] < shortest {
		panic(semantic("date_trunc function can't support argument other than year|quarter|month|week|day|hour|minute|second"))
	}
	return a.strictCall(name+unit, t, func(x arguments) datum {
		if t.Kind == schema.Date {
			return truncateTime(x.time(0), unit).Format(time.DateOnly)
		}
		return datetime(truncateTime(x.time(0), unit))
	}, a.cast(args[1], t))
}
