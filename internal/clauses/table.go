package clauses

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

func oddColumns(table starrocks.Table) (odd []string) {
	for _, column := range table.Columns {
		odd = oddNames(odd, column.Name)
	}
	return odd
}

// Generated returns a generated column as an item. Unless trusted, its expression may have lost parentheses.
func Generated(table starrocks.Table, column starrocks.Column) (it Item, trusted bool, err error) {
	e, err := parseExpr(column.Generated, oddColumns(table))
	if err != nil {
		return Item{}, false, fmt.Errorf("read the expression of generated column %s: %w", column.Name, err)
	}
	return Item{column.Name, e.String()}, !e.ambiguous(), nil
}

// InPartition returns the condition under which a row, with its columns named and typed as the table's, has a partition.
// names are those that a job is confined to, if any. The condition is never NULL, and is empty if every row has one.
func InPartition(table starrocks.Table, names []string) (starrocks.Raw, error) {
	partitions := table.Partitions
	if len(names) > 0 && (table.AutoPartition || table.PartitionBy != "") {
		partitions = nil
		for _, name := range names {
			i := slices.IndexFunc(table.Partitions, func(p starrocks.Partition) bool { return strings.EqualFold(p.Name, name) })
			if i < 0 {
				return "", fmt.Errorf("the job loads only some partitions, and the bounds of %s are not known: it is temporary, automatic or gone", name)
			}
			partitions = append(partitions, table.Partitions[i])
		}
	}
	if table.PartitionBy == "" {
		return "", nil
	}
	keys, err := partitionKeys(table)
	if err != nil {
		return "", err
	}
	test := inRanges
	if slices.ContainsFunc(partitions, func(p starrocks.Partition) bool { return p.List != "" }) {
		test = inLists
	}
	terms, err := test(keys, partitions)
	if err != nil {
		return "", err
	}
	return "coalesce(" + anyOf(terms) + ", false)", nil
}

// partitionKey is one of the values that place a row.
type partitionKey struct {
	sql starrocks.Raw
	typ string // of a column; empty for an expression
}

func partitionKeys(table starrocks.Table) (keys []partitionKey, err error) {
	for rest, more := table.PartitionBy, true; more; rest, more = strings.CutPrefix(rest, ",") {
		var e expr
		if e, rest, err = lex(rest, oddColumns(table)); err == nil {
			e, err = classify(e)
		}
		if err != nil {
			return nil, fmt.Errorf("read PARTITION BY %s: %w", table.PartitionBy, err)
		}
		key := partitionKey{sql: starrocks.Raw(e.String())}
		for _, column := range table.Columns {
			if len(e) == 1 && strings.EqualFold(column.Name, e[0].name) {
				key.typ = column.Type
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// anyOf joins terms as a balanced tree: an FE runs out of stack on a chain of thousands.
func anyOf(terms []starrocks.Raw) starrocks.Raw {
	switch len(terms) {
	case 0:
		return "false"
	case 1:
		return terms[0]
	}
	return "(" + anyOf(terms[:len(terms)/2]) + ") OR (" + anyOf(terms[len(terms)/2:]) + ")"
}

var rangeText = regexp.MustCompile(`^\[types: \[([A-Z, ]+)\]; keys: \[(.*?)\]; ?(?:\.\.|‥)types: \[[A-Z, ]+\]; keys: \[(.*?)\]; ?\)$`)

// lowest holds the least key of each type, which is where StarRocks puts a NULL.
var lowest = map[string]string{
	"TINYINT": "-128", "SMALLINT": "-32768", "INT": "-2147483648", "BIGINT": "-9223372036854775808",
	"LARGEINT": "-170141183460469231731687303715884105728", "DATE": "0000-01-01", "DATETIME": "0000-01-01 00:00:00",
}

// inRanges returns a term for each run of ranges without a hole.
func inRanges(keys []partitionKey, partitions []starrocks.Partition) (terms []starrocks.Raw, err error) {
	var types, lowers []string
	upperOf, isUpper := map[string]string{}, map[string]bool{}
	for _, p := range partitions {
		m := rangeText.FindStringSubmatch(p.Range)
		if m == nil || slices.ContainsFunc(m[1:], func(list string) bool { return strings.Count(list, ", ") != len(keys)-1 }) {
			return nil, fmt.Errorf("cannot read the range of partition %s: %s", p.Name, p.Range)
		}
		types, lowers, upperOf[m[2]], isUpper[m[3]] = strings.Split(m[1], ", "), append(lowers, m[2]), m[3], true
	}
	if slices.ContainsFunc(types, func(name string) bool { return lowest[name] == "" }) {
		return nil, fmt.Errorf("cannot compare partition keys of types %s", strings.Join(types, ", "))
	}
	for _, lower := range lowers {
		if isUpper[lower] {
			continue
		}
		upper := lower
		for n := 0; n < len(lowers) && upperOf[upper] != ""; n++ {
			upper = upperOf[upper]
		}
		terms = append(terms, "NOT ("+below(keys, types, strings.Split(lower, ", "))+") AND ("+below(keys, types, strings.Split(upper, ", "))+")")
	}
	return terms, nil
}

// below compares the keys with a bound as tuples.
func below(keys []partitionKey, types, bound []string) starrocks.Raw {
	switch {
	case len(keys) == 0:
		return "false"
	case bound[0] == "MAXVALUE":
		return "true"
	}
	typ := starrocks.Raw(types[0])
	key := starrocks.SQL("coalesce(CAST(? AS ?), CAST(? AS ?))", keys[0].sql, typ, lowest[types[0]], typ)
	value := starrocks.SQL("CAST(? AS ?)", bound[0], typ)
	if len(keys) == 1 {
		return key + " < " + value
	}
	return starrocks.SQL("? < ? OR (? = ? AND (?))", key, value, key, value, below(keys[1:], types[1:], bound[1:]))
}

func inLists(keys []partitionKey, partitions []starrocks.Partition) (terms []starrocks.Raw, err error) {
	var singles []starrocks.Raw
	for _, p := range partitions {
		tuples, err := listValues(p.List, len(keys))
		if err != nil {
			return nil, fmt.Errorf("cannot read the values of partition %s: %w", p.Name, err)
		}
		for _, tuple := range tuples {
			if len(keys) == 1 && tuple[0] != "NULL" {
				singles = append(singles, keys[0].literal(tuple[0]))
				continue
			}
			tests := make([]starrocks.Raw, len(keys))
			for i, key := range keys {
				if tests[i] = key.sql + " = " + key.literal(tuple[i]); tuple[i] == "NULL" { // printed like the text NULL
					tests[i] = "(" + tests[i] + " OR " + key.sql + " IS NULL)"
				}
			}
			terms = append(terms, starrocks.Join(tests, " AND "))
		}
	}
	for values := range slices.Chunk(singles, starrocks.MaxListItems) {
		terms = append(terms, starrocks.SQL("? IN (?)", keys[0].sql, values))
	}
	return terms, nil
}

func (k partitionKey) literal(value string) starrocks.Raw {
	if k.typ == "" || strings.Contains(k.typ, "char") {
		return starrocks.SQL("?", value)
	}
	return starrocks.SQL("CAST(? AS ?)", value, starrocks.Raw(k.typ))
}

// listValues reads [["a"],["b"]], as 3.5 prints a list, or the unescaped ('a', 'b') and (('a', 'b'), ('c', 'd')) of 3.3.
func listValues(list string, width int) (tuples [][]string, err error) {
	switch {
	case strings.HasPrefix(list, "["):
		err = json.Unmarshal([]byte(list), &tuples)
	case len(list) >= 6 && strings.HasPrefix(list, "(('") && strings.HasSuffix(list, "'))"):
		for tuple := range strings.SplitSeq(strings.TrimSuffix(list[3:], "'))"), "'), ('") {
			tuples = append(tuples, strings.Split(tuple, "', '"))
		}
	case strings.HasPrefix(list, "('") && strings.HasSuffix(list, "')"):
		tuples = slices.Collect(slices.Chunk(strings.Split(strings.TrimSuffix(list[2:], "')"), "', '"), 1))
	}
	if err == nil && (len(tuples) == 0 || slices.ContainsFunc(tuples, func(tuple []string) bool { return len(tuple) != width })) {
		err = errors.New("they are not a list of keys")
	}
	return tuples, err
}
