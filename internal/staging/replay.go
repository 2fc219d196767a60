package staging

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/starrocks"
)

// The most that one call of [Check] or [Load] takes, since the payloads go into one statement.
const (
	MaxRows  = 2000
	MaxBytes = 8 << 20
)

// Verdict is what promotion would do with a row. The zero value means that it passes.
type Verdict struct {
	Filtered bool // by the job's WHERE
	Code     deadletter.Code
	Column   string
	Message  string // quotes row data
}

// Passes reports whether the row goes to the target.
func (v Verdict) Passes() bool { return !v.Filtered && v.Code == "" }

// Check puts payloads through the checks and contracts of this moment, and changes nothing. job is the letters'
// db_name and job_name. A payload is as in a letter from staging: the whole line, or a JSON object of the fields.
func Check(ctx context.Context, client *starrocks.Client, settings config.Staging, job config.QualifiedName, payloads [][]byte) ([]Verdict, error) {
	r, err := recheck(ctx, client, settings, job, payloads)
	return r.verdicts, err
}

// Load is [Check], and then, only if every row passes, loads them into the target under a label: so the label speaks for
// them all. In a target with an ordering column a row gives way to a newer one, which takes a [Hold].
// After [starrocks.ErrLabelUsed] or [starrocks.ErrUnreachable] the rows may be in the target.
func Load(ctx context.Context, client *starrocks.Client, settings config.Staging, job config.QualifiedName, label string, payloads [][]byte) ([]Verdict, error) {
	r, err := recheck(ctx, client, settings, job, payloads)
	if err != nil || len(payloads) == 0 || len(r.passing) < len(payloads) {
		return r.verdicts, err
	}
	if _, err = r.write(ctx, func(hint raw) raw { return r.program.load(hint, label, r.program.literals(r.passing)) }); err != nil {
		err = fmt.Errorf("load into %s.%s: %w", job.Database, r.job.Target, err)
	}
	return r.verdicts, err
}

type rechecked struct {
	session
	program  *program
	verdicts []Verdict
	passing  []raw
}

func recheck(ctx context.Context, client *starrocks.Client, settings config.Staging, name config.QualifiedName, payloads [][]byte) (r rechecked, err error) {
	job, ok := settings.Find(name)
	if !ok {
		return r, fmt.Errorf("the config has no entry for %s under staging.jobs, so its checks are not known", name)
	}
	size := 0
	for _, payload := range payloads {
		size += len(payload)
	}
	if len(payloads) > MaxRows || size > MaxBytes {
		return r, fmt.Errorf("%d payloads of %d bytes are too many for one statement: the limits are %d and %d", len(payloads), size, MaxRows, MaxBytes)
	}
	r.session = newSession(client, settings, job)
	if r.program, err = r.compile(ctx); err != nil {
		return r, fmt.Errorf("check rows of %s: %w", name, err)
	}
	rows, verdicts := make([]raw, len(payloads)), make([]Verdict, len(payloads))
	for i, payload := range payloads {
		var values []*string
		if values, verdicts[i] = r.program.layout.decode(payload); values != nil {
			rows[i] = starrocks.SQL("(?, ?)", i, values)
		}
	}
	if err := r.judge(ctx, r.program, slices.DeleteFunc(slices.Clone(rows), func(row raw) bool { return row == "" }), verdicts); err != nil {
		return r, fmt.Errorf("check rows of %s: %w", name, err)
	}
	for i, v := range verdicts {
		if v.Passes() {
			r.passing = append(r.passing, rows[i])
		}
	}
	r.verdicts = verdicts
	return r, nil
}

// judge sets the verdict on each of some rows, whose first value is its index.
func (s session) judge(ctx context.Context, p *program, rows []raw, verdicts []Verdict) error {
	if len(rows) == 0 {
		return nil
	}
	type row struct {
		N       int    `json:"srdlq_id"`
		Verdict string `json:"srdlq_verdict"`
		Reason  string `json:"srdlq_reason"`
	}
	judged := 0
	err := starrocks.Scan(ctx, s.client, "SELECT "+s.hint()+" "+p.judged(p.literals(rows), []raw{"srdlq_id"}), func(r row) error {
		switch judged++; r.Verdict {
		case verdictPass:
		case verdictFiltered:
			verdicts[r.N].Filtered = true
		default:
			code, column := splitVerdict(r.Verdict)
			verdicts[r.N] = Verdict{Code: code, Column: column, Message: r.Reason}
		}
		return nil
	})
	if err == nil && judged != len(rows) {
		return errors.New("StarRocks returned only some of the rows: check its sql_select_limit")
	}
	return err
}

// literals returns rows as a source, in place of the staging table.
func (p *program) literals(rows []raw) raw {
	columns := []raw{"srdlq_id", "CAST(NULL AS DATETIME) AS srdlq_staged_at"}
	for _, c := range p.layout {
		name := starrocks.Name(c.Name)
		value := "CAST(" + name + " AS VARCHAR)"
		if c.Type == "json" { // parse_json would take a bare number for a string
			value = `json_query(parse_json(concat('{"v":', ` + value + `, '}')), '$.v')`
		}
		columns = append(columns, value+" AS "+name)
	}
	return starrocks.SQL("SELECT ? FROM (VALUES ?) AS given (srdlq_id, ?)", columns, rows, p.layout.names())
}

// decode reverses [layout.encode], and takes any other JSON value as a load would. It returns values, or why it cannot.
func (l layout) decode(payload []byte) ([]*string, Verdict) {
	var members map[string]json.RawMessage
	switch {
	case !utf8.Valid(payload):
		return nil, Verdict{Code: deadletter.InvalidUTF8, Message: "The payload is not valid UTF-8"}
	case l.isLine() && string(payload) == nullLine:
		return []*string{nil}, Verdict{}
	case l.isLine():
		return []*string{new(string(payload))}, Verdict{}
	case json.Unmarshal(payload, &members) != nil || members == nil:
		return nil, Verdict{Code: deadletter.MalformedJSON, Message: "The payload is not a JSON object of the staged fields"}
	}
	values := make([]*string, len(l))
	for i, c := range l {
		var compact bytes.Buffer
		_ = json.Compact(&compact, members[keyOf(c)]) // it fails only for a member that is missing
		delete(members, keyOf(c))
		switch source := compact.String(); {
		case source == "" || source == "null":
		case c.Type == "json":
			values[i] = &source
		case source[0] == '"':
			_ = json.Unmarshal(compact.Bytes(), &values[i]) // it is a valid string
		case source == "true":
			values[i] = new("1")
		case source == "false":
			values[i] = new("0")
		default:
			values[i] = &source
		}
	}
	for name := range members { // a repair that misspells a field would otherwise load NULL
		return nil, Verdict{Code: deadletter.JSONShape, Message: "The payload has a key that is not a staged field: " + name}
	}
	return values, Verdict{}
}

func quoteJSON(text string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}
