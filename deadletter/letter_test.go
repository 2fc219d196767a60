package deadletter

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnyBytesSurviveEncoding(t *testing.T) {
	t.Parallel()
	pieces := []string{"a", "=", "\x00", "\r\n", "六", "\uFFFD", "\xff", "\xe5\x85", "\xed\xa0\x80"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var payload []byte
		for range random.IntN(6) {
			payload = append(payload, pieces[random.IntN(len(pieces))]...)
		}
		text, encoding := Encode(payload)
		got, err := Decode(text, encoding)
		if err != nil || !bytes.Equal(got, payload) || !utf8.ValidString(text) {
			t.Fatalf("%q became %q in %s, then %q, %v", payload, text, encoding, got, err)
		}
	}
}

func TestOnlyInvalidUTF8IsBase64(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		payload, text string
		encoding      Encoding
	}{
		{"", "", UTF8},
		{"六\x00\n", "六\x00\n", UTF8},
		{"caf\xe9", "Y2Fm6Q==", Base64},
	} {
		if text, encoding := Encode([]byte(c.payload)); text != c.text || encoding != c.encoding {
			t.Errorf("Encode(%q) = %q, %s", c.payload, text, encoding)
		}
	}
}

func TestDecodeRefusesWhatEncodeNeverWrites(t *testing.T) {
	t.Parallel()
	if _, err := Decode("61", "hex"); err == nil || !strings.Contains(err.Error(), `"hex"`) {
		t.Errorf("an unknown encoding gives %v", err)
	}
	if _, err := Decode("not base64", Base64); err == nil {
		t.Error("broken base64 is accepted")
	}
}

// Ids are stored: a change to them would make every letter appear twice.
func TestIDsNeverChange(t *testing.T) {
	t.Parallel()
	if got := NewID("task", "0"); got != "ed965ba681d60229b319433372850ddc" {
		t.Errorf("NewID = %s", got)
	}
	if got := GroupID(7, TooLong, "name"); got != "90efa6912735" {
		t.Errorf("GroupID = %s", got)
	}
}

func TestDifferentEvidenceGivesDifferentIDs(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for i, id := range []string{
		NewID(), NewID(""), NewID("", ""), NewID("ab", "c"), NewID("a", "bc"), NewID("c", "ab"), NewID("abc"), NewID("2:ab1:c"),
		GroupID(1, TooLong, "a"), GroupID(2, TooLong, "a"), GroupID(1, OutOfRange, "a"), GroupID(1, TooLong, ""),
	} {
		if earlier, ok := seen[id]; ok {
			t.Errorf("cases %d and %d share an id", earlier, i)
		}
		seen[id] = i
	}
}

func TestOnlySourceTextIsReplayable(t *testing.T) {
	t.Parallel()
	for kind, want := range map[PayloadKind]bool{
		PayloadMessage: true, PayloadRow: true, PayloadRendered: false, PayloadFragment: false, PayloadNone: false, "": false,
	} {
		if kind.Replayable() != want {
			t.Errorf("%q: replayable is %t", kind, !want)
		}
	}
}
