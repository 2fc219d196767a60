package schema

import (
	"strings"
	"time"
)

// The fields of a time, in the order they are written.
const (
	year = iota
	month
	day
	hour
	minute
	second
	micro
	timeFields
)

const punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

func parseTime(text string, kind Kind) (string, bool) {
	f, ok := splitTime(strings.TrimLeft(text, blanks))
	t := time.Date(f[year], time.Month(f[month]), f[day], f[hour], f[minute], f[second], f[micro]*1000, time.UTC)
	// time.Date carries an impossible field over into the next, which shows here.
	ok = ok && f[year] <= 9999 && int(t.Month()) == f[month] && t.Day() == f[day] &&
		t.Hour() == f[hour] && t.Minute() == f[minute] && t.Second() == f[second]
	switch {
	case !ok:
		return "", false
	case kind == Date:
		return t.Format(time.DateOnly), true
	case f[micro] == 0:
		return t.Format(time.DateTime), true
	default:
		return t.Format(time.DateTime + ".000000"), true
	}
}

// splitTime reads fields the way MySQL does: any punctuation separates them, a run of digits alone is cut
// into fixed widths, and whatever follows the last field, such as a zone, is ignored.
func splitTime(text string) (fields [timeFields]int, ok bool) {
	widths := fieldWidths(text)
	n := 0
	for ; n < timeFields && startsWithDigit(text); n++ {
		width := 0
		for ; startsWithDigit(text) && (widths[n] == 0 || width < widths[n]); width++ {
			if fields[n] = fields[n]*10 + int(text[0]-'0'); fields[n] > 999999 {
				return fields, false
			}
			text = text[1:]
		}
		fields[n] = completeField(n, fields[n], width)
		if text, ok = skipSeparator(text, n); !ok {
			return fields, false
		}
	}
	return fields, n > day
}

// fieldWidths returns how many digits each field may take; zero means up to the next separator.
func fieldWidths(text string) [timeFields]int {
	rest := strings.TrimLeft(text, "0123456789T")
	switch run := len(text) - len(rest); {
	case rest != "" && rest[0] != '.':
		return [timeFields]int{micro: 6}
	case run == 4 || run == 8 || run >= 14:
		return [timeFields]int{4, 2, 2, 2, 2, 2, 6}
	default:
		return [timeFields]int{2, 2, 2, 2, 2, 2, 6}
	}
}

// completeField supplies the digits left out of a two-digit year or a short fraction.
func completeField(field, value, width int) int {
	switch {
	case field == year && width == 2 && value < 70:
		return value + 2000
	case field == year && width == 2:
		return value + 1900
	case field == micro:
		for range 6 - width {
			value *= 10
		}
	}
	return value
}

func skipSeparator(text string, after int) (rest string, ok bool) {
	switch {
	case after == day && strings.HasPrefix(text, "T"), after == second && strings.HasPrefix(text, "."):
		return text[1:], true
	case after >= second:
		return "", true
	case text == "" || startsWithDigit(text):
		return text, true
	}
	rest = strings.TrimLeft(text, punctuation+blanks)
	return rest, after == day || !strings.ContainsAny(text[:len(text)-len(rest)], blanks)
}

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }
