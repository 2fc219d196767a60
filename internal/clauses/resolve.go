package clauses

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Override is a job's clauses as its owner typed them. Columns may be the whole list, or only some computed entries.
type Override struct{ Columns, Where string }

// ErrMismatch means that an [Override] is not the job's own clause, perhaps because the job has changed.
var ErrMismatch = errors.New("the config does not match the job")

// Resolve returns clauses that mean what the job's do: each printed expression that can be trusted, and the override's
// for the others. Its errors include [ErrUntrusted], [ErrMismatch] and [ErrUnprinted]. The table may be the zero value;
// it only supplies names whose backquotes 3.1 has dropped.
func Resolve(s starrocks.Settings, table starrocks.Table, o Override) (Clauses, error) {
	typed, err := parse(o.Columns, o.Where, nil)
	if err != nil {
		return Clauses{}, fmt.Errorf("in the config: %w", err)
	}
	known := typed.where.refs()
	for _, it := range typed.items {
		known = append(append(known, it.name), it.expr.refs()...)
	}
	for _, column := range table.Columns {
		known = append(known, column.Name)
	}
	items, columnsErr := resolveColumns(s.Columns, typed, known)
	where, whereErr := resolveWhere(s.Where, typed.where, known, items)
	if err := errors.Join(columnsErr, whereErr); err != nil {
		return Clauses{}, err
	}
	return parsed{items, where}.clauses(), nil
}

func resolveColumns(columns string, typed parsed, known []string) ([]item, error) {
	printed, err := parse(columns, "", known)
	switch n := strings.Count(columns, objectName); {
	case err != nil && len(typed.items) == 0:
		return nil, fmt.Errorf("%w: give the job's COLUMNS in the config", err)
	case errors.Is(err, ErrUnprinted) && n != len(typed.items):
		return nil, fmt.Errorf("%w: the config must give all its %d entries, and has %d", err, n, len(typed.items))
	case err != nil:
		return typed.items, nil //nolint:nilerr // there is nothing to check them against
	}
	var errs []error
	items := printed.items
	if fields, own := typed.clauses().Fields(), printed.clauses().Fields(); len(fields) > 0 {
		// Joined, because a printed list does not show a comma that is part of a name.
		if !strings.EqualFold(strings.Join(fields, ","), strings.Join(own, ",")) {
			errs = append(errs, fmt.Errorf("%w: its fields are (%s), the job's (%s)", ErrMismatch, strings.Join(fields, ", "), strings.Join(own, ", ")))
		} else if len(fields) != len(own) {
			items = slices.Concat(slices.DeleteFunc(slices.Clone(typed.items), item.computed), items[len(own):])
		}
	}
	for _, it := range typed.items {
		if it.computed() && expressionOf(items, it.name) == nil {
			errs = append(errs, fmt.Errorf("%w: the job computes no column %s", ErrMismatch, it.name))
		}
	}
	for i, it := range items {
		if it.computed() {
			items[i].expr, err = choose(it.name+" =", it.expr, expressionOf(typed.items, it.name))
			errs = append(errs, err)
		}
	}
	return items, errors.Join(errs...)
}

func (it item) computed() bool { return it.expr != nil }

func expressionOf(items []item, name string) expr {
	for _, it := range items {
		if it.computed() && strings.EqualFold(it.name, name) {
			return it.expr
		}
	}
	return nil
}

func resolveWhere(where string, typed expr, known []string, items []item) (expr, error) {
	for _, it := range items {
		known = append(known, it.name)
	}
	printed, err := parse("", where, known)
	switch {
	case err != nil && typed == nil:
		return nil, fmt.Errorf("%w: give the job's WHERE in the config", err)
	case err != nil:
		return typed, nil //nolint:nilerr // there is nothing to check it against
	case printed.where == nil && typed != nil:
		return nil, fmt.Errorf("%w: the job has no WHERE", ErrMismatch)
	}
	return choose("WHERE", printed.where, typed)
}

func choose(what string, printed, typed expr) (expr, error) {
	switch {
	case typed != nil && !same(printed, typed):
		return nil, fmt.Errorf("%w: it has %s %s, and the job %s", ErrMismatch, what, typed, printed)
	case !printed.ambiguous():
		return printed, nil
	case typed == nil:
		return nil, untrusted(what, printed.String())
	}
	return typed, nil
}

// rewritten holds the functions that StarRocks' parser turns into something else, which is then what it prints.
var rewritten = wordSet(`convert extract isnull isnotnull date_add date_sub adddate subdate days_add days_sub time_slice date_slice
	str_to_map element_at array_generate substr substring lpad rpad map password`)

// same reports whether typed could be printed so. Where StarRocks rewrites it, only the columns can be compared.
func same(printed, typed expr) bool {
	if slices.Equal(printed.outline(), typed.outline()) {
		return true
	}
	rewrites := slices.ContainsFunc(typed, func(t token) bool {
		name := strings.ToLower(t.text)
		return t.kind == function && rewritten[name] &&
			(!slices.ContainsFunc(printed, func(p token) bool { return p.is(name) }) || typed.commas() != printed.commas() ||
				slices.ContainsFunc(printed, isInterval) != slices.ContainsFunc(typed, isInterval))
	})
	a, b := printed.refs(), typed.refs()
	return rewrites && len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool { return !containsFold(b, name) })
}

func isInterval(t token) bool { return t.kind == other && t.is("interval") }

func (e expr) commas() (n int) {
	for _, t := range e {
		if t.kind == separator && t.is(",") {
			n++
		}
	}
	return n
}

var synonyms = map[string]string{"<>": "!=", "&&": "and", "||": "or", "mod": "%", "rlike": "regexp", "!": "not"}

// outline spells an expression one way, without its parentheses. Types are left out, as each has several names.
func (e expr) outline() []string {
	var words, nots []string
	for i := 0; i < len(e); i++ {
		t := e[i]
		s := strings.ToLower(t.text)
		if synonym, ok := synonyms[s]; ok {
			s = synonym
		}
		switch {
		case t.is("(", ")"), t.kind == typeName, t.kind == sign && s == "+", t.kind == other && t.is("date", "datetime"):
		case t.kind == sign && i+2 < len(e) && e[i+1].is("1") && e[i+2].is("*"): // -a is printed as -1 * a
			words = append(words, s)
			i += 2
		case s == "not": // a NOT LIKE b is printed as NOT (a LIKE b)
			nots = append(nots, s)
		case t.kind == text:
			words = append(words, "'"+unquoteText(t.text))
		case t.kind == numeral:
			if f, _, err := big.ParseFloat(s, 10, 256, big.ToNearestEven); err == nil {
				s = f.Text('p', 0)
			}
			words = append(words, s)
		case t.name != "" && t.kind != operator:
			words = append(words, strings.ToLower(t.name))
		default:
			words = append(words, s)
		}
	}
	return append(words, nots...)
}
