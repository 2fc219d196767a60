package display

import (
	"encoding/json"
	"strings"
	"testing"
)

const unruly = "a\x1b[2J\r\n\u009b\u202e\u2028\x7f\U000e0041张\uFFFD"

func TestSafeEscapesAllThatATerminalActsOn(t *testing.T) {
	t.Parallel()
	want := `a\x1b[2J\r\n\u009b\u202e\u2028\x7f\U000e0041张` + "\uFFFD" + `\xff`
	if got := Safe(unruly + "\xff"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONLineIsSafeAndLossless(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := JSONLine(&out, unruly); err != nil {
		t.Fatal(err)
	}
	line := strings.TrimSuffix(out.String(), "\n")
	var back string
	if err := json.Unmarshal([]byte(line), &back); err != nil || back != unruly || Safe(line) != line {
		t.Errorf("line %q reads as %q, %v", line, back, err)
	}
}

func TestTableAlignsAndClipsByCells(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	table := NewTable(&out, Column{Title: "NAME", Width: 6}, Column{Title: "N", Right: true}, Column{Title: "X"})
	table.Row("订单表", "1", "\t")
	table.Row("订单明细", "200", "")
	table.Row(strings.Repeat("a", 1000), "3", "z")
	table.Flush()
	want := "NAME      N  X\n订单表    1  \\t\n订单…   200  -\naaaaa…    3  z\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestShellWordQuotesWhatAShellWouldRead(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"shop.订单": "shop.订单", "a b": "'a b'", "it's $x": `'it'\''s $x'`} {
		if got := ShellWord(text); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestASecretIsHiddenAlsoWhereAStatementEscapedIt(t *testing.T) {
	const secret = `user="a" password="b\c";`
	got := HideSecret(`near 'user=\"a\" password=\"b\\c\";' and `+secret, secret)
	if want := "near '[secret]' and [secret]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
