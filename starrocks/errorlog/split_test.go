package errorlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/srdlq/srdlq/starrocks/errorlog"
)

func payloads(entries []errorlog.Entry) (all []string) {
	for _, e := range entries {
		all = append(all, string(e.Payload))
	}
	return all
}

func columnCount(got int, printedDelimiter string) string {
	return fmt.Sprintf("Target column count: 9 doesn't match source value column count: %d. Column separator: ',', Row delimiter: '%s'", got, printedDelimiter)
}

func badField(value string) string {
	return fmt.Sprintf("The field (name = c, pos = 1) is out of range. Type: DATE, Value length: %d, Value: %s", len(value), value)
}

func badCast(value string) string {
	return "Value ''" + value + "'' is out of range. The type of 'c' is DATE"
}

func tooLong(value string) string {
	shown := value
	if len(value) > 100 {
		shown = value[:100] + "..."
	}
	return fmt.Sprintf("String '%s'(length=%d) is too long. The max length of 'c' is 1", shown, len(value))
}

func TestRowsThatLookLikeEntriesStayWhole(t *testing.T) {
	t.Parallel()
	const forged = "\nError: " + badUTF8 + ". Row: x"
	const forgedTuple = "x]\nError: " + notNull + ". Row: [y"
	type opts = errorlog.Options
	for name, c := range map[string]struct {
		opts              opts
		message, row, end string
	}{
		"row mark in a record":           {opts{}, badUTF8, "a. Row: b", ""},
		"row mark in a value":            {opts{}, badField("a. Row: b"), "1,a. Row: b", ""},
		"entry in a measured value":      {opts{}, badField(forged), "1,'" + forged + "'", "\n"},
		"entry in a quoted field":        {opts{}, badUTF8, `1,"a` + forged + "\n" + forged + `"`, "\n"},
		"entry under another enclose":    {opts{Format: "csv", Quoted: true}, badUTF8, "1,'a" + forged + "'", "\n"},
		"failure note in a quoted field": {opts{}, badUTF8, "1,\"a\n\nUnable to canonicalize x\"", "\n"},
		"quote never closed":             {opts{}, badUTF8, `1,"a`, ""},
		"quote never closed, enclose":    {opts{Format: "csv", Quoted: true}, badUTF8, `1,"a`, "\n"},
		"fields still to come":           {opts{Format: "csv", RowDelimiter: "|"}, columnCount(3, "|"), "1,a" + forged + ",b", ""},
		"line feed as data":              {opts{Format: "csv", RowDelimiter: "|"}, badUTF8, "1,a\n", ""},
		"delimiter from the options":     {opts{Format: "csv", RowDelimiter: "\r\n", Quoted: true}, badUTF8, "1,a", "\r\n"},
		"delimiter from the message":     {opts{}, columnCount(2, "0x2"), "1,a", "\x02"},
		"entry in an object":             {opts{}, overflow + context, `{"a":{}` + forged + "}", ""},
		"object cut short":               {opts{}, overflow, `{"a":{"b`, ""},
		"entry in a JSON value":          {opts{}, ia + "Unable to cast string value to BIGINT. value=a. Row: {" + forged + ", column=c" + context, `{"c":"…"}`, ""},
		"entry in a cast value":          {opts{}, badCast("a. Row: [" + forged + "]"), "['a. Row: [" + forged + "]']", ""},
		"entry in a long string":         {opts{}, tooLong("a. Row: " + forged), "", ""},
		"entry in a tuple":               {opts{}, notNull, "[NULL, 'a" + forged + "']", ""},
		"stack trace in a tuple":         {opts{}, notNull, "[NULL, 'a[0]\nError: disk full']", ""},
		"apostrophe in a JSON column":    {opts{}, notNull, `[NULL, {"a": "it's"}]`, ""},
		"error line in a snippet":        {opts{}, notJSON, "{\nError: disk full", ""},
		"count undoes a forged tuple":    {opts{MaxEntries: 3}, notNull, "['" + forgedTuple + "']", ""},
		"count undoes an unknown entry":  {opts{Format: "csv", RowDelimiter: "|", MaxEntries: 3}, badUTF8, "a\nError: x. Row: y", ""},
		"count undoes a foreign entry":   {opts{Format: "csv", RowDelimiter: "|", MaxEntries: 3}, badUTF8, "a\nError: " + overflow + ". Row: {}", ""},
		"CR ends a record":               {opts{Format: "csv"}, badUTF8, "1,a\r", ""},
		"two CRs end a record":           {opts{Format: "csv"}, badUTF8, "1,a\r\r", ""},
		"CR ends a quoted record":        {opts{}, badUTF8, "1,\"a\r\nb\"\r", "\n"},
		"CR ends a measured value":       {opts{}, badField("a\r"), "1,a\r", ""},
	} {
		t.Run(name, func(t *testing.T) {
			log := strings.Repeat(entry(c.message, c.row+c.end), 3)
			entries := parse(t, log, c.opts)
			if diff := cmp.Diff([]string{c.row, c.row, c.row}, payloads(entries)); diff != "" {
				t.Fatalf("(-want +got):\n%s", diff)
			}
			if want := strings.TrimSuffix(c.message, context); entries[1].Message != want {
				t.Errorf("message is %q, want %q", entries[1].Message, want)
			}
		})
	}
}

func TestCRsOfARealLogAreKept(t *testing.T) {
	t.Parallel()
	log := entry(badUTF8, "1\r") + entry(badUTF8, "2")
	for _, text := range []string{log, strings.ReplaceAll(log, "\n", "\r\n")} {
		if got := payloads(parse(t, text, errorlog.Options{})); !cmp.Equal(got, []string{"1\r", "2"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAChangedWordingDoesNotSwallowTheNextEntry(t *testing.T) {
	t.Parallel()
	log := entry("Value 'a' is odd", "['a']") + entry(badCast("b"), "['b']") + entry("String 'c' is odd", "") + entry(tooLong("dd"), "['dd']")
	if got := payloads(parse(t, log, errorlog.Options{})); !cmp.Equal(got, []string{"['a']", "['b']", "", "['dd']"}) {
		t.Errorf("got %q", got)
	}
}

func TestLogEntryAndNativeRecordOfARowAgree(t *testing.T) {
	t.Parallel()
	const nativeTooLong = "String (length=4) is too long. The max length of 'c' is 1"
	seen := map[string]string{}
	for _, c := range []struct{ logged, row, message, raw string }{
		{notNull, "[NULL, 'a, b', 1]", notNull, "NULL,'a, b',1"},
		{notNull, "[NULL, 'a,b', 1]", notNull, "NULL,'a,b',1"},
		{notNull, "[[1,2], 'O'Neil', NULL, ['x']]", notNull, "[1,2],'O'Neil',NULL,['x']"},
		{notNull, `[{"a": 1, "b": "it's"}, true, NULL]`, notNull, `{"a": 1, "b": "it's"},true,NULL`},
		{noPartition, "[2031-01-01, 'a\x00']", noPartition, "2031-01-01,'a\x00'"},
		{tooLong("abcd"), "[1, 'abcd']", nativeTooLong, "1,'abcd'"},
		{tooLong("abcd"), "[2, 'abcd']", nativeTooLong, "2,'abcd'"},
		{overflow + context, "{\"c\": 300}\n [meta: kafka partition: 1, offset: 2]", overflow + context, "{\"c\": 300}\n"},
		{overflow + context, `{"c":300}`, overflow, `{"c":300}`},
		{columnCount(2, `\n`), "1,\"a\"\n", columnCount(2, `\n`), "1,\"a\"\n"},
		{columnCount(2, "|"), "1,a|", columnCount(2, "|"), "1,a|"},
		{columnCount(2, `\n`), "1\ta", columnCount(2, `\n`), "1\ta"},
		{columnCount(3, `\n`), "1\ta\t", columnCount(3, `\n`), "1\ta\t"},
		{"Words of a later release", "[1, 'a']", "Words of a later release", "1,'a'"},
	} {
		logged, native := parse(t, entry(c.logged, c.row), errorlog.Options{})[0], errorlog.Record(c.message, []byte(c.raw))
		if logged.Fingerprint() != native.Fingerprint() || logged.PayloadKind != native.PayloadKind {
			t.Errorf("%q: log gives %+v, record %+v", c.row, logged, native)
		}
		if other, ok := seen[logged.Fingerprint()]; ok {
			t.Errorf("%q and %q share a fingerprint", c.row, other)
		}
		seen[logged.Fingerprint()] = c.row
	}
}

func TestANativeRecordWithReplacedBytesIsItsEntryButCannotBeReplayed(t *testing.T) {
	t.Parallel()
	logged := parse(t, entry(badUTF8, "1,\xff\xfe"), errorlog.Options{})[0]
	for _, raw := range []string{"1,\uFFFD", "1,\uFFFD\uFFFD"} {
		if native := errorlog.Record(badUTF8, []byte(raw)); native.Fingerprint() != logged.Fingerprint() || native.PayloadKind.Replayable() {
			t.Errorf("%q: log gives %+v, record %+v", raw, logged, native)
		}
	}
}

func TestFatalEntriesAtDifferentOffsetsDiffer(t *testing.T) {
	t.Parallel()
	e := parse(t, entry(notJSON, " [meta: kafka partition: 0, offset: 1]")+entry(notJSON, " [meta: kafka partition: 0, offset: 2]"), errorlog.Options{})
	if e[0].Fingerprint() == e[1].Fingerprint() {
		t.Error("they share a fingerprint")
	}
}
