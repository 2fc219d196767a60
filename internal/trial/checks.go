package trial

import (
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/starrocks"
)

// check is one of the tests that StarRocks makes of a row that it has read, as SQL on a scratch table.
type check struct {
	fails  starrocks.Raw
	detail starrocks.Raw // what the message quotes, if anything
	result func(detail string) Result
}

func always(r Result) func(string) Result { return func(string) Result { return r } }

// checks returns the tests in StarRocks' order: WHERE, each column in turn, the partition.
// Only a wide table needs those of size, as no other lets such a row in.
func (l *layout) checks(wide bool) (checks []check) {
	if l.where != "" {
		checks = append(checks, check{fails: "NOT coalesce(" + l.where + ", false)", result: always(Result{Verdict: Unselected})})
	}
	for _, c := range l.columns {
		if !c.Nullable && (c.item.Name != "" || !c.AutoIncrement) {
			kind := "non-nullable"
			if c.AutoIncrement {
				kind = "auto increment"
			}
			message := fmt.Sprintf("NULL value in %s column '%s'", kind, c.Name)
			checks = append(checks, check{fails: l.isNull(c), result: always(rejected(deadletter.NullViolation, c.Name, message))})
		}
		if wide && c.wide != "" && !c.lossy {
			checks = append(checks, c.sizeCheck(l.name(c)))
		}
	}
	if l.partition != "" {
		const message = "The row is out of partition ranges. Please add a new partition."
		checks = append(checks, check{fails: "NOT " + l.partition, result: always(rejected(deadletter.NoPartition, "", message))})
	}
	return checks
}

// isNull asks a function about the types that StarRocks allows in no predicate, not even IS NULL.
func (l *layout) isNull(c column) starrocks.Raw {
	switch c.Type {
	case "bitmap":
		return "bitmap_contains(" + l.name(c) + ", 0) IS NULL"
	case "hll":
		return "hll_cardinality(" + l.name(c) + ") IS NULL"
	case "percentile":
		return "percentile_approx_raw(" + l.name(c) + ", 0.5) IS NULL"
	}
	return l.name(c) + " IS NULL"
}

func rejected(code deadletter.Code, column, message string) Result {
	return Result{Verdict: Rejected, Code: code, Column: column, Message: message}
}

func unknown(why string) Result { return Result{Verdict: Unknown, Message: why} }

// sizeCheck words its message as StarRocks does, whose own entry for it does not say which row is meant.
func (c *column) sizeCheck(name starrocks.Raw) check {
	const quoted = 100 // bytes
	length, precision, scale := c.size()
	if length > 0 {
		return check{
			fails:  starrocks.SQL("length(?) > ?", name, length),
			detail: starrocks.SQL("concat(CAST(length(?) AS VARCHAR), ' ', substr(?, 1, ?))", name, name, quoted+1),
			result: func(detail string) Result {
				size, value, _ := strings.Cut(detail, " ")
				if len(value) > quoted {
					value = value[:quoted] + "..."
				}
				return rejected(deadletter.TooLong, c.Name,
					fmt.Sprintf("String '%s'(length=%s) is too long. The max length of '%s' is %d", value, size, c.Name, length))
			},
		}
	}
	limit, wide, bits := "1"+strings.Repeat("0", precision-scale), starrocks.Raw(c.wide), 64
	if storedDigits(precision) > 18 {
		bits = 128
	}
	return check{
		fails:  starrocks.SQL("? >= CAST(? AS ?) OR ? <= CAST(? AS ?)", name, limit, wide, name, "-"+limit, wide),
		detail: starrocks.SQL("CAST(? AS VARCHAR)", name),
		result: func(value string) Result {
			return rejected(deadletter.OutOfRange, c.Name,
				fmt.Sprintf("Decimal '%s' is out of range. The type of '%s' is DECIMAL%d(%d, %d)'", value, c.Name, bits, precision, scale))
		},
	}
}

// selectList returns SQL for the number of the first check that a row fails, from 1, and for that check's detail.
func selectList(checks []check) starrocks.Raw {
	if len(checks) == 0 {
		return "0 AS `failed`"
	}
	var numbers, details strings.Builder
	for i, c := range checks {
		fmt.Fprintf(&numbers, "WHEN %s THEN %d ", c.fails, i+1)
		if c.detail != "" { // whichever check fails first, it is also the first of those with a detail, if it has one
			fmt.Fprintf(&details, "WHEN %s THEN %s ", c.fails, c.detail)
		}
	}
	list := "CASE " + numbers.String() + "ELSE 0 END AS `failed`"
	if details.Len() > 0 {
		list += ", CASE " + details.String() + "END AS `detail`"
	}
	return starrocks.Raw(list)
}
