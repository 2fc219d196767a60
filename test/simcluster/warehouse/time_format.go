package warehouse

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// javaFormats are the only Java patterns that StarRocks takes in place of MySQL's.
	javaFormats = map[string]string{"yyyyMMdd": "%Y%m%d", "yyyy-MM-dd": "%Y-%m-%d", "yyyy-MM-dd HH:mm:ss": "%Y-%m-%d %T"}
	goLayouts   = map[byte]string{
		'Y': "2006", 'y': "06", 'm': "01", 'c': "1", 'd': "02", 'e': "2", 'j': "002", 'H': "15", 'h': "03", 'I': "03", 'l': "3",
		'i': "04", 's': "05", 'S': "05", 'p': "PM", 'T': "15:04:05", 'r': "03:04:05 PM", 'M': "January", 'b': "Jan",
		'W': "Monday", 'a': "Mon",
	}
	specifier     = regexp.MustCompile(`(?s)%.`)
	timeSpecifier = regexp.MustCompile(`%[HhIiklrSsTpf]`)
)

func formatTime(t time.Time, format string) datum {
	if mysql, ok := javaFormats[format]; ok {
		format = mysql
	}
	if format == "" {
		return nil
	}
	return specifier.ReplaceAllStringFunc(format, func(s string) string {
		switch s[1] {
		case 'f':
			return fmt.Sprintf("%06d", t.Nanosecond()/1000)
		case 'k':
			return strconv.Itoa(t.Hour())
		case 'w':
			return strconv.Itoa(int(t.Weekday()))
		case 'D', 'U', 'u', 'V', 'v', 'X', 'x':
			panic(unsupported("the date format " + s))
		}
		if layout, ok := goLayouts[s[1]]; ok {
			return t.Format(layout)
		}
		return s[1:]
	})
}

// strToDate gives a DATE when its format is a constant without a time of day.
func strToDate(a *analyzer, _ string, args []node) node {
	n := a.strictCall("str_to_date", datetimeType, func(x arguments) datum { return scanTime(x.str(0), x.str(1)) }, args...)
	if format, ok := args[1].value.(string); ok && !timeSpecifier.MatchString(format) {
		return a.cast(n, dateType)
	}
	return n
}

// timeScanner reads a time by one of MySQL's formats.
type timeScanner struct {
	rest                                          string
	year, month, day, hour, minute, second, micro int
}

var compoundSpecifiers = strings.NewReplacer("%%", "%%", "%T", "%H:%i:%s", "%r", "%I:%i:%s %p")

func scanTime(text, format string) datum {
	s := timeScanner{rest: text}
	format = compoundSpecifiers.Replace(format)
	for i := 0; i < len(format) && s.rest != ""; i++ {
		s.rest = strings.TrimLeft(s.rest, " \t\r\n")
		ok := true
		if format[i] == '%' && i+1 < len(format) {
			i++
			ok = s.field(format[i])
		} else if format[i] != ' ' {
			ok = s.word(format[i : i+1])
		}
		if !ok {
			return nil
		}
	}
	return parse(fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d.%06d", s.year, s.month, s.day, s.hour, s.minute, s.second, s.micro), datetimeType)
}

func (s *timeScanner) field(c byte) (ok bool) {
	switch c {
	case 'Y', 'y':
		width := s.number(&s.year, map[byte]int{'Y': 4, 'y': 2}[c])
		if width <= 2 {
			s.year = 1970 + (s.year+30)%100
		}
		return width > 0
	case 'm', 'c':
		return s.number(&s.month, 2) > 0
	case 'd', 'e':
		return s.number(&s.day, 2) > 0
	case 'H', 'k':
		return s.number(&s.hour, 2) > 0
	case 'h', 'I', 'l':
		ok = s.number(&s.hour, 2) > 0 && s.hour <= 12
		s.hour %= 12
		return ok
	case 'i':
		return s.number(&s.minute, 2) > 0
	case 's', 'S':
		return s.number(&s.second, 2) > 0
	case 'f':
		width := s.number(&s.micro, 6)
		for range 6 - width {
			s.micro *= 10
		}
		return width > 0
	case 'p':
		if ok = s.word("PM"); ok {
			s.hour += 12
		}
		return ok || s.word("AM")
	case 'M', 'b':
		for s.month = 1; s.month <= 12; s.month++ {
			if name := time.Month(s.month).String(); c == 'M' && s.word(name) || c == 'b' && s.word(name[:3]) {
				return true
			}
		}
		return false
	case '%':
		return s.word("%")
	}
	panic(unsupported("reading the date format %" + string(rune(c))))
}

func (s *timeScanner) number(into *int, maxWidth int) (width int) {
	for *into = 0; width < maxWidth && s.rest != "" && '0' <= s.rest[0] && s.rest[0] <= '9'; width++ {
		*into, s.rest = *into*10+int(s.rest[0]-'0'), s.rest[1:]
	}
	return width
}

func (s *timeScanner) word(w string) bool {
	found := len(s.rest) >= len(w) && strings.EqualFold(s.rest[:len(w)], w)
	if found {
		s.rest = s.rest[len(w):]
	}
	return found
}
