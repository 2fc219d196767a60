package export

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/srdlq/srdlq/deadletter"
	"github.com/srdlq/srdlq/store"
)

// id is all digits, the kind that a spreadsheet would take for a number.
func id(n int) string { return fmt.Sprintf("%032d", n+1) }

func exported(format Format, payloads ...string) string {
	var file bytes.Buffer
	e := &exporter{Options: Options{Format: format}, out: bufio.NewWriter(&file)}
	write, _ := e.begin()
	for i, payload := range payloads {
		l := store.TriagedLetter{LetterRow: store.LetterRow{ID: id(i)}, Owner: &payload, Note: &payload}
		l.SetData(deadletter.Letter{Payload: []byte(payload), PayloadKind: deadletter.PayloadRow, Message: payload, Origin: deadletter.Origin{Key: []byte(payload)}})
		_ = write(l)
	}
	_ = e.out.Flush()
	return file.String()
}

func readAll(file string) (payloads []string, err error) {
	err = Read(strings.NewReader(file), func(r Record) error {
		if r.ID != id(len(payloads)) {
			return fmt.Errorf("record %d has the id %s", len(payloads), r.ID)
		}
		payloads = append(payloads, string(r.Payload))
		return nil
	})
	return payloads, err
}

var anyPayload = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"'", "=", "+", "-", "@", "＝", " ", "\t", "\r", "\n", `"`, ",", ";", "1", "007", "e5", "a", "张", "\xff", "\x00", "\uFEFF", "\u202e", "id", `\.`, "#N/A"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "pieces"), "")
})

func TestAnyPayloadComesBackExactlyAndNoCellIsAFormula(t *testing.T) {
	t.Parallel()
	formula := regexp.MustCompile(`^\s*[=+@＝-]|^[\t\r]`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(anyPayload, 1, 20).Draw(t, "payloads")
		table := exported(CSV, want...)
		for _, file := range []string{table, strings.ReplaceAll(table, "\n", "\r\n"), exported(JSONL, want...)} {
			if got, err := readAll(file); err != nil || !slices.Equal(got, want) {
				t.Fatalf("got %q, %v from\n%s", got, err, file)
			}
		}
		rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
		if err != nil || slices.ContainsFunc(slices.Concat(rows...), formula.MatchString) {
			t.Fatalf("%v in\n%s", err, table)
		}
	})
}

func TestOnlyWhatASpreadsheetWouldChangeIsGuarded(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"=A1": true, "-1": true, "''=A1": true, "007": true, "1,234": true, "12e5": true, "2026-01-31": true, "TRUE": true,
		"1,2,3": false, "'a',b": false, `{"a":1}`: false, "1,abc": false, "": false,
	} {
		if got := guard(text) != text; got != want {
			t.Errorf("%q is guarded: %v", text, got)
		}
	}
}

func TestAFileAsPeopleSaveItReadsTheSame(t *testing.T) {
	t.Parallel()
	want := []string{"=1,张三", "{\"a\":\n\"b;c\"}"}
	fill := strings.NewReplacer("ID1", id(0), "ID2", id(1), "P1", `"'=1,张三"`, "P2", "\"{\"\"a\"\":\n\"\"b;c\"\"}\"", "J1", `"=1,张三"`, "J2", `"{\"a\":\n\"b;c\"}"`)
	clean := "id,payload,payload_encoding\nID1,P1,utf8\nID2,P2,utf8\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fill.Replace(strings.ReplaceAll(clean, ",", "\t")))
	for name, file := range map[string]string{
		"BOM, CRLF":      "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR alone":       strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":     "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"UTF-16, tabs":   wide,
		"title, blanks":  "Bob's \"fixes, v2,,\n\n,,\nid,payload,payload_encoding,\nID1,P1,utf8,,\n,,\n \nID2,P2,utf8",
		"other columns":  "Payload Encoding,mine,\"PAYLOAD\", ID \nUTF-8,x,P1, ID1\nutf8,,P2,'ID2\n",
		"guard is gone":  strings.Replace(clean, "P1", `"=1,张三"`, 1),
		"two joined":     "id,payload,payload_encoding\nID1,P1,utf8\n\uFEFFid,payload,payload_encoding\nID2,P2,utf8\n",
		"JSON, BOM":      "\uFEFF\r\n{\"id\":\"ID1\",\"payload\":J1,\"payload_encoding\":\"utf8\"}\r\n\r\n{\"Payload\":J2,\"ID\":\"ID2\",\"payloadEncoding\":\"utf8\"}",
		"JSON, an array": "[\n {\n \"id\":\"ID1\",\"x\":{\"id\":1},\"payload\":J1,\"payload_encoding\":\"utf8\"},\n{\"id\":\"ID2\",\"payload\":J2,\"payload_encoding\":\"utf8\"}]",
	} {
		if got, err := readAll(fill.Replace(file)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestADamagedFileNamesItsLineAndCause(t *testing.T) {
	t.Parallel()
	const head, record = "title\nid,payload,payload_encoding,payload_bytes\n", `{"id":"ID","payload":"SECRET","payload_encoding":"utf8"}` + "\n\n"
	for file, want := range map[string]string{
		"":                                      "empty",
		"PK\x03\x04":                            "workbook",
		"1,SECRET\n":                            "no line of it names the columns",
		"id,payload\nID,SECRET":                 "line 1: there is no column payload_encoding",
		"id,payload,payload_encoding,Payload\n": "same name",
		head + "1.23457E+31,SECRET,utf8":        "line 3: the id is a number",
		head + "1,SECRET,utf8":                  "the id is a number",
		head + "3f9a1c,SECRET,utf8":             "has 6 characters",
		head + ",SECRET,utf8":                   "id is empty",
		head + "ID,a,utf8\nID,b,utf8":           "line 4: letter " + id(0) + " is also on line 3",
		head + "ID,1,SECRET,utf8":               "separator outside quotes",
		head + "ID,1,SECRET,utf8,8":             "5 cells",
		head + "ID,SECRET\n2,utf8":              "line break",
		head + "ID,{\"SECRET\":1},utf8":         "line 3: bare \"",
		head + "ID,\"SECRET,utf8\n":             "line 3: extraneous or missing",
		head + "ID,SECRET!,base64":              "not base64",
		head + "ID,SECRET\xe9,utf8":             "not UTF-8",
		head + "ID,#NAME?,utf8,4":               "run it as a formula",
		head + "ID," + strings.Repeat("张", excelCell) + ",utf8,99999": "cut at 32767",

		record + `{"id":"ID","payload":{"SECRET":1}}`:                 "line 3: the payload must be a string",
		record + `{"id":"ID","payload":"a"SECRET"}`:                   "line 3: this is not JSON",
		record + `{"id":"ID","payload":"SECRET`:                       "ends inside",
		record + `{"id":"ID","payload":"SECRET"}`:                     "has no payload_encoding",
		record + "{\"payload\":\"SECRET\xe9\"}":                       "not UTF-8",
		record + `{"id":1e31,"payload":"","payload_encoding":"utf8"}`: "the id is a number",
	} {
		_, err := readAll(strings.ReplaceAll(file, "ID", id(0)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.90q gives %v, want %q", file, err, want)
		}
	}
}
