package judge_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/internal/judge"
	"github.com/srdlq/srdlq/starrocks"
)

const noKey judge.Strength = 255

func strongest(letter, row []judge.Key) judge.Strength {
	for _, k := range letter {
		if slices.Contains(row, k) {
			return k.Strength
		}
	}
	return noKey
}

func TestALetterSharesAStrongerKeyWithItsRowThanWithAnother(t *testing.T) {
	t.Parallel()
	lenient, strict := starrocks.Settings{Format: "json"}, starrocks.Settings{Format: "json", Strict: true}
	csv := starrocks.Settings{Format: "csv", ColumnSeparator: ";", Columns: "id,a,b"}
	letter := func(kind deadletter.PayloadKind, message, payload string) deadletter.Letter {
		return deadletter.Letter{Code: deadletter.NullViolation, Column: "id", Message: message, PayloadKind: kind, Payload: []byte(payload)}
	}
	text := func(payload string) deadletter.Letter { return letter(deadletter.PayloadRow, "", payload) }
	tuple := func(payload string) deadletter.Letter { return letter(deadletter.PayloadRendered, "", payload) }
	quoting := func(column, message string) deadletter.Letter {
		return deadletter.Letter{Column: column, Message: message, PayloadKind: deadletter.PayloadNone}
	}
	long := strings.Repeat("x", 100)

	for name, c := range map[string]struct {
		settings     starrocks.Settings
		letter       deadletter.Letter
		row, another string
		want         judge.Strength
	}{
		"text":           {csv, text("x;\xff"), "x;\xff", "x;\xfe", judge.ByText},
		"replaced bytes": {csv, text("x;\ufffd"), "x;\xff\xfe", "y;\xff", judge.BySimilarText},
		"minified":       {lenient, text(`{"a":"b"}`), `{ "a": "b" }`, `{"a":"c"}`, judge.BySimilarText},
		"snippet":        {lenient, letter(deadletter.PayloadFragment, "", `{"a":"`+long[:58]), `{"a":"` + long + `"}`, `{"b":"` + long + `"}`, judge.ByStart},
		"tuple": {
			lenient, tuple(`[NULL, 'é', NULL, {"k": 1, "l": 2}, 1.23457e+06, 12.35, 2024-01-31 10:15:00.120000, 0]`),
			`{"id":"x","a":"\u00e9","j":{"l":2,"k":1},"f":1234567.8,"d":12.345,"t":"2024-01-31T10:15:00.12Z"}`,
			`{"id":"x","a":"\u00e9","j":{"l":2,"k":1},"f":1234567.8,"d":12.344,"t":"2024-01-31T10:15:00.12Z"}`, judge.ByValues,
		},
		"native tuple":        {csv, tuple(`NULL,'a, b','c',NULL,NULL,NULL,NULL`), "x;a, b;c", "x;a,b;c", judge.ByValues},
		"ambiguous tuple":     {csv, tuple(`[NULL, 'a', 'b', 'c', NULL, NULL, NULL, NULL]`), "x;a', 'b;c", "x;a;c", judge.ByValues},
		"its other reading":   {csv, tuple(`[NULL, 'a', 'b', 'c', NULL, NULL, NULL, NULL]`), "x;a;b', 'c", "x;b;c", judge.ByValues},
		"padded CHAR":         {csv, tuple("[1, 'a', 'b\x00\x00', NULL, NULL, NULL, NULL]"), "+01;a;b", "2;a;b", judge.ByValues},
		"a doubt that failed": {lenient, tuple(`[NULL, 'a', NULL, NULL, NULL, NULL, NULL]`), `{"a":"a","t":17}`, `{"a":"b","t":17}`, judge.ByValues},
		"a doubt that converted": {
			lenient, tuple(`[NULL, 'a', NULL, NULL, NULL, NULL, 2024-01-31 00:00:00]`), `{"a":"a","t":20240131}`, `{"a":"b","t":20240131}`, judge.ByPlainValues,
		},
		"partial update": {
			starrocks.Settings{Format: "json", PartialUpdate: true, Columns: "d,id"}, tuple(`[NULL, 1.50, 0]`), `{"d":1.5}`, `{"d":2}`, judge.ByValues,
		},
		"strict cast": {
			strict, letter(deadletter.PayloadRendered, "Value ''soon'' is out of range. The type of 't' is DATETIME", `[1, NULL, NULL, NULL, NULL, '1.5', 'soon']`),
			`{"id":1,"d":1.5,"t":"soon"}`, `{"id":1,"d":1.5,"t":"later"}`, judge.ByValues,
		},
		"quoted decimal": {
			lenient, quoting("d", "Decimal '1000.50' is out of range. The type of 'd' is DECIMAL64(5, 2)'"), `{"id":1,"d":1000.5}`, `{"id":1,"d":1001}`, judge.ByQuotedValue,
		},
		"quoted string": {
			starrocks.Settings{Format: "json", Columns: "a,id=length(a)"},
			quoting("a", "String '"+long+"...'(length=101) is too long. The max length of 'a' is 9"), `{"a":"` + long + `x"}`, `{"a":"` + long + `xx"}`, judge.ByQuotedValue,
		},
		"kind": {lenient, letter(deadletter.PayloadNone, "", ""), `{}`, `{"id":1,"d":1000}`, judge.ByKind},
	} {
		j := newJudge(t, c.settings, "id int!", "a varchar(9)", "b char(9)", "j json", "f double", "d decimal(5,2)", "t datetime")
		keys := j.LetterKeys(c.letter)
		own, other := strongest(keys, j.RowKeys(rowOf(t, j, c.row), 0, 0)), strongest(keys, j.RowKeys(rowOf(t, j, c.another), 0, 0))
		if own != c.want || other <= own || other == noKey {
			t.Errorf("%s: strength is %d with its row and %d with another, want %d and weaker", name, own, other, c.want)
		}
		if content := keys[slices.IndexFunc(keys, func(k judge.Key) bool { return k.Strength == own })].Content(); content != (name != "kind") {
			t.Errorf("%s: Content is %v", name, content)
		}
	}
}

func TestALetterWithAnOffsetMatchesNoRowElsewhere(t *testing.T) {
	t.Parallel()
	j := newJudge(t, starrocks.Settings{Format: "json"}, "id int")
	keys := j.LetterKeys(deadletter.Letter{
		Payload: []byte("{}"), PayloadKind: deadletter.PayloadRow, Origin: deadletter.Origin{Partition: new(int32(1)), Offset: new(int64(7))},
	})
	same, other := judge.Row{Text: []byte("{}")}, judge.Row{Text: []byte(`{"id":1}`)}
	got := []judge.Strength{
		strongest(keys, j.RowKeys(same, 1, 7)), strongest(keys, j.RowKeys(other, 1, 7)),
		strongest(keys, j.RowKeys(same, 1, 8)), strongest(keys, j.RowKeys(same, 2, 7)),
	}
	if want := []judge.Strength{judge.ByPlaceAndText, judge.ByPlace, noKey, noKey}; !slices.Equal(got, want) {
		t.Errorf("strengths are %v, want %v", got, want)
	}
}

func TestAskingForKeysDisturbsNoLaterRow(t *testing.T) {
	t.Parallel()
	for format, message := range map[string]string{"csv": "x\n1\ny", "json": `{}{"id":1}{}`} {
		j := newJudge(t, starrocks.Settings{Format: format}, "id int!")
		var got []judge.Verdict
		_, err := j.Rows(t.Context(), []byte(message), func(r judge.Row) {
			j.RowKeys(judge.Row{Text: []byte("{}")}, 0, 0)
			got = append(got, r.Verdict)
		})
		must(t, err)
		if !slices.Equal(got, []judge.Verdict{judge.Rejected, judge.Loads, judge.Rejected}) {
			t.Errorf("%s: verdicts are %v", format, got)
		}
	}
}
