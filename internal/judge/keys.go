package judge

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/srdlq/srdlq/deadletter"
)

// Strength is what a [Key] is made from. The lower, the stronger.
type Strength uint8

// The strengths, in the order in which to match.
const (
	ByPlaceAndText Strength = iota // partition, offset and source text
	ByPlace                        // partition and offset
	ByText                         // the source text, byte for byte
	BySimilarText                  // the same, less white space and invalid UTF-8
	ByValues                       // every scalar of a rendered tuple that no expression computes
	ByPlainValues                  // of those, the integers and strings
	ByStart                        // the first bytes of the source text
	ByQuotedValue                  // the column, and the value that the message quotes
	ByKind                         // code and column
	ByNothing                      // every row has it
)

// Key is something that a letter has in common with the row it was logged for. Use it as a map's key.
type Key struct {
	Strength Strength
	sum      uint64
}

// Content reports whether the key comes from the row's place or content, and not just from its kind of fault.
func (k Key) Content() bool { return k.Strength < ByKind }

// startLength is a little less than the 64 bytes of a snippet, which may have lost its last character.
const startLength = 56

// LetterKeys returns the keys of a letter from a log or from StarRocks' own table, strongest first. It shares at
// least one with its row. A tuple that can be split in several ways has several keys of one strength. A letter with
// a partition and an offset has only keys that hold them.
func (j *Judge) LetterKeys(l deadletter.Letter) []Key {
	if l.Origin.Partition != nil && l.Origin.Offset != nil {
		return j.placeKeys(nil, l.Payload, *l.Origin.Partition, *l.Origin.Offset)
	}
	var keys []Key
	switch l.PayloadKind {
	case deadletter.PayloadMessage, deadletter.PayloadRow:
		keys = j.textKeys(keys, l.Payload)
	case deadletter.PayloadFragment:
		keys = startKey(j.textKeys(keys, l.Payload), l.Payload)
	case deadletter.PayloadRendered:
		if strings.HasPrefix(l.Message, "Value '") { // the strict cast shows the source's fields
			keys = j.source.letterKeys(l.Payload)
		} else {
			keys = j.target.letterKeys(l.Payload)
		}
	}
	if m := quotedValue.FindStringSubmatch(l.Message); m != nil {
		keys = append(keys, j.quotedKey(l.Column, m[2], []byte(m[1]+m[3])))
	}
	return kindKeys(keys, l.Code, l.Column)
}

// quotedValue finds the value in the messages that some releases log without a row.
var quotedValue = regexp.MustCompile(`(?s)^String '(.*)'\(length=(\d+)\) is too long\. |^Decimal '([-\d.]+)' is out of range\. `)

// RowKeys returns the keys of a row at a place in Kafka, strongest first; with a value in doubt, several of one
// strength. It reads Text, Code and Column: set the last two if a trial knows better.
// An Avro message must have been through [Judge.Rows].
func (j *Judge) RowKeys(row Row, partition int32, offset int64) []Key {
	keys := j.placeKeys(make([]Key, 0, 12), row.Text, partition, offset)
	keys = j.textKeys(keys, row.Text)
	if j.reread(row.Text) {
		keys = j.tupleKeys(keys, &j.target)
		if j.strict && j.format != csvFormat {
			keys = j.tupleKeys(keys, &j.source)
		}
		keys = j.rowQuotedKeys(keys)
	}
	keys = kindKeys(startKey(keys, row.Text), row.Code, row.Column)
	slices.SortStableFunc(keys, func(a, b Key) int { return int(a.Strength) - int(b.Strength) })
	return keys
}

func (j *Judge) placeKeys(keys []Key, text []byte, partition int32, offset int64) []Key {
	j.hashed = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(j.hashed[:0], uint32(partition)), uint64(offset))
	place := xxhash.Sum64(j.hashed)
	j.hashed = append(j.hashed, text...)
	return append(keys, Key{ByPlaceAndText, xxhash.Sum64(j.hashed)}, Key{ByPlace, place})
}

func (j *Judge) textKeys(keys []Key, text []byte) []Key {
	// As JSON, StarRocks' own table cannot hold invalid UTF-8, and a row may gain or lose white space or a delimiter.
	similar, trimmed := j.hashed[:0], bytes.TrimRight(text, string(j.csv.delimiter))
	for i := 0; i < len(trimmed); i++ {
		switch c := trimmed[i]; {
		case c <= ' ':
		case c < utf8.RuneSelf:
			similar = append(similar, c)
		default:
			r, size := utf8.DecodeRune(trimmed[i:])
			if r != utf8.RuneError {
				similar = append(similar, trimmed[i:i+size]...)
			}
			i += size - 1
		}
	}
	j.hashed = similar
	return append(keys, Key{ByText, xxhash.Sum64(text)}, Key{BySimilarText, xxhash.Sum64(similar)})
}

func startKey(keys []Key, text []byte) []Key {
	if len(text) < startLength {
		return keys
	}
	return append(keys, Key{ByStart, xxhash.Sum64(text[:startLength])})
}

func kindKeys(keys []Key, code deadletter.Code, column string) []Key {
	return append(keys, Key{ByKind, xxhash.Sum64String(string(code) + " " + column)}, Key{Strength: ByNothing})
}

func (j *Judge) quotedKey(column, length string, text []byte) Key {
	j.hashed = append(append(append(j.hashed[:0], column...), ' '), length...)
	j.hashed = append(append(j.hashed, ' '), text[:min(len(text), quotedBytes)]...)
	return Key{ByQuotedValue, xxhash.Sum64(j.hashed)}
}

// rowQuotedKeys adds a key for each value that the sink may refuse.
func (j *Judge) rowQuotedKeys(keys []Key) []Key {
	for _, f := range j.checked {
		if !f.loaded() || f.typ.kind != stringKind && f.typ.kind != decimalKind {
			continue
		}
		v := j.valueOf(f)
		switch s := j.convert(f, v); {
		case s == sinkTooLong:
			text := j.text(v)
			keys = append(keys, j.quotedKey(f.column, strconv.Itoa(len(text)), text))
		case f.typ.kind == decimalKind && (s == sinkOverflow || s.inDoubt()):
			keys = append(keys, j.quotedKey(f.column, "", appendDecimal(nil, trimSpace(j.text(v)), f.typ.scale)))
		}
	}
	return keys
}
