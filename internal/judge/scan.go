package judge

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	jsonSpace = " \t\r\n"
	maxDepth  = 512

	// The scanner's methods return where they stopped, or one of these.
	cutShort = -1 // valid as far as it goes
	broken   = -2
)

// scanner checks JSON and picks out the values that nodes ask for, in one pass. It is not a tokeniser from a library
// because that would take most of the time that a row may cost, and could not tell cutShort from broken.
type scanner struct {
	b      []byte // valid UTF-8
	values []value
	form   form  // of the value scanned last
	traits trait // of what has been scanned since it was last cleared
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\r' || b[i] == '\t') {
		i++
	}
	return i
}

// value scans the value at b[i] and the white space after it. It puts the value into the node's slot, if n is not nil.
func (s *scanner) value(i int, n *node, depth int) int {
	b := s.b
	if i >= len(b) {
		return cutShort
	}
	outer := s.traits
	s.traits = 0
	var end int
	var f form
	switch b[i] {
	case '"':
		end, f = s.string(i), str
	case '{':
		end, f = s.object(i, n, depth+1), object
	case '[':
		end, f = s.array(i, n, depth+1), array
	case 't':
		end, f = literal(b, i, "true"), boolean
	case 'f':
		end, f = literal(b, i, "false"), boolean
	case 'n':
		end, f = literal(b, i, "null"), null
	default:
		end, f = s.number(i)
	}
	if end < 0 {
		return end
	}
	next := skipSpace(b, end)
	if s.form = f; n != nil {
		s.values[n.slot].set(b, i, end, next, f, s.traits)
	}
	s.traits |= outer
	return next
}

// set makes v the value at b[start:end], after which white space runs up to next.
func (v *value) set(b []byte, start, end, next int, f form, traits trait) {
	v.at, v.pad, v.form, v.traits = int32(start), uint16(min(next-end, math.MaxUint16)), f, traits
	if f == str && traits&escaped == 0 {
		start, end = start+1, end-1
	}
	v.text = b[start:end]
}

func literal(b []byte, i int, word string) int {
	switch rest := b[i:]; {
	case len(rest) >= len(word) && string(rest[:len(word)]) == word:
		return i + len(word)
	case len(rest) < len(word) && string(rest) == word[:len(rest)]:
		return cutShort
	}
	return broken
}

// digits steps over at least one digit.
func digits(b []byte, i int) int {
	switch {
	case i >= len(b):
		return cutShort
	case !isDigit(b[i]):
		return broken
	}
	return skipDigits(b, i+1)
}

func (s *scanner) number(i int) (int, form) {
	b, f := s.b, integer
	if b[i] == '-' {
		i++
	}
	start := i
	if i = digits(b, i); i < 0 {
		return i, f
	}
	if i-start > 1 && b[start] == '0' {
		return broken, f
	}
	if i-start > 18 {
		s.traits |= wideNumber
	}
	if i < len(b) && b[i] == '.' {
		if i, f = digits(b, i+1), fraction; i < 0 {
			return i, f
		}
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		if i++; i < len(b) && (b[i] == '-' || b[i] == '+') {
			i++
		}
		start = i
		if i, f = digits(b, i), fraction; i-start > 2 {
			s.traits |= wideNumber
		}
	}
	return i, f
}

// string steps over the string that opens at b[i].
func (s *scanner) string(i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	b := s.b
	for i++; ; {
		// Eight bytes at a time: the lowest mark is on the first quote, backslash or control character.
		for ; i+8 <= len(b); i += 8 {
			w := binary.LittleEndian.Uint64(b[i:])
			if marks := ((w ^ '"'*ones) - ones | ((w ^ '\\'*ones) - ones) | (w - ' '*ones)) &^ w & highs; marks != 0 {
				i += bits.TrailingZeros64(marks) / 8
				break
			}
		}
		switch {
		case i >= len(b):
			return cutShort
		case b[i] == '"':
			return i + 1
		case b[i] == '\\':
			s.traits |= escaped
			if i = skipEscape(b, i); i < 0 {
				return i
			}
		case b[i] < ' ':
			return broken
		default:
			i++
		}
	}
}

func skipEscape(b []byte, i int) int {
	if i+1 == len(b) {
		return cutShort
	}
	switch b[i+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	}
	high, i := codeUnit(b, i)
	if i < 0 || !utf16.IsSurrogate(high) {
		return i
	}
	low, i := codeUnit(b, i)
	if i >= 0 && (high >= 0xdc00 || low < 0xdc00 || !utf16.IsSurrogate(low)) {
		return broken
	}
	return i
}

// codeUnit reads the \uXXXX at b[i].
func codeUnit(b []byte, i int) (rune, int) {
	text := [6]byte{'\\', 'u', '0', '0', '0', '0'}
	length := copy(text[:], b[i:])
	unit, err := strconv.ParseUint(string(text[2:]), 16, 16)
	switch {
	case err != nil || text[0] != '\\' || text[1] != 'u':
		return 0, broken
	case length < len(text):
		return 0, cutShort
	}
	return rune(unit), i + length
}

// object steps over the object that opens at b[i].
func (s *scanner) object(i int, n *node, depth int) int {
	b := s.b
	if depth > maxDepth {
		return broken
	}
	if i = skipSpace(b, i+1); i < len(b) && b[i] == '}' {
		return i + 1
	}
	if n != nil && n.members == nil {
		n = nil
	}
	for place := 0; ; place++ {
		var child *node
		if n != nil && place < len(n.expected) && hasKey(b[i:], n.expected[place].text) {
			i, child = i+len(n.expected[place].text), n.expected[place].node
		} else if i, child = s.key(i, n, place); i < 0 {
			return i
		}
		i = skipSpace(b, i)
		if place == 0 && n != nil && n.first != nil && child != n.first {
			s.value(i, n.first, depth)
		}
		if child != nil && s.values[child.slot].form != missing {
			if n.byPath { // where which one counts depends on the path before; by name the first does
				s.doubt(child)
			}
			child = nil
		}
		switch i = s.value(i, child, depth); {
		case i < 0:
			return i
		case i == len(b):
			return cutShort
		case b[i] == '}':
			return i + 1
		case b[i] != ',':
			return broken
		}
		i = skipSpace(b, i+1)
	}
}

func hasKey(b, key []byte) bool { return len(b) >= len(key) && string(b[:len(key)]) == string(key) }

// doubt marks a node's value, and all below it, as unknown.
func (s *scanner) doubt(n *node) {
	s.values[n.slot].form = unknown
	for _, child := range n.members {
		s.doubt(child)
	}
	for _, child := range n.elements {
		s.doubt(child)
	}
}

// maxExpected bounds the keys that a node remembers, and the bytes of each.
const maxExpected = 1024

// key steps over a key and its colon, and returns the node that wants its value.
func (s *scanner) key(start int, n *node, place int) (int, *node) {
	b := s.b
	if start >= len(b) {
		return cutShort, nil
	}
	if b[start] != '"' {
		return broken, nil
	}
	outer := s.traits
	s.traits = 0
	end := s.string(start)
	hasEscapes := s.traits != 0
	s.traits = outer
	if end < 0 {
		return end, nil
	}
	i := skipSpace(b, end)
	switch {
	case i == len(b):
		return cutShort, nil
	case b[i] != ':':
		return broken, nil
	case n == nil:
		return i + 1, nil
	}

	name := b[start+1 : end-1]
	if hasEscapes {
		var buffer [128]byte
		name, _ = jsontext.AppendUnquote(buffer[:0], b[start:end]) // it has just been checked
	}
	child := n.members[string(name)]
	switch {
	case hasEscapes && n.byPath && child != nil:
		s.doubt(child) // a path is compared with the key as it is spelt
	case place <= len(n.expected) && place < maxExpected && i-start < maxExpected:
		if place == len(n.expected) {
			n.expected = append(n.expected, expectedKey{})
		}
		n.expected[place] = expectedKey{append(n.expected[place].text[:0], b[start:i+1]...), child}
	}
	return i + 1, child
}

// array steps over the array that opens at b[i].
func (s *scanner) array(i int, n *node, depth int) int {
	b := s.b
	if depth > maxDepth {
		return broken
	}
	if i = skipSpace(b, i+1); i < len(b) && b[i] == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		switch i = s.value(i, n.element(index), depth); {
		case i < 0:
			return i
		case i == len(b):
			return cutShort
		case b[i] == ']':
			return i + 1
		case b[i] != ',':
			return broken
		}
		i = skipSpace(b, i+1)
	}
}

// valueAt scans one value, and returns it with where the next token starts, or cutShort or broken.
func valueAt(b []byte, i int) (value, int) {
	s := scanner{b: b}
	next := s.value(i, nil, 0)
	if next < 0 {
		return value{}, next
	}
	end := next
	for b[end-1] <= ' ' {
		end--
	}
	var v value
	v.set(b, i, end, next, s.form, s.traits)
	return v, next
}

// member is a member of an object, or with no key an element of an array.
type member struct {
	key   []byte // as it is spelt
	value value
}

// members walks a valid object or array.
func members(b []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		for i := skipSpace(b, 1); i < len(b)-1; i = skipSpace(b, i+1) {
			var m member
			if m.value, i = valueAt(b, i); b[0] == '{' {
				m.key = m.value.text
				m.value, i = valueAt(b, skipSpace(b, i+1))
			}
			if !yield(m) {
				return
			}
		}
	}
}

// plainJSON reports whether b is one value that any parser takes.
func plainJSON(b []byte) bool {
	v, next := valueAt(b, skipSpace(b, 0))
	return next == len(b) && v.traits&wideNumber == 0
}

// skipLooseString steps over the string that opens at b[i], whatever it holds. It returns len(b) if that never closes.
func skipLooseString(b []byte, i int) int {
	for i++; i < len(b) && b[i] != '"'; i++ {
		if b[i] == '\\' {
			i++
		}
	}
	return min(i+1, len(b))
}

// appendMinified drops the white space between tokens, and unlike a formatter changes nothing else.
func appendMinified(dst, b []byte) []byte {
	for i := skipSpace(b, 0); i < len(b); {
		end := i + 1
		if b[i] == '"' {
			end = skipLooseString(b, i)
		}
		dst, i = append(dst, b[i:end]...), skipSpace(b, end)
	}
	return dst
}
