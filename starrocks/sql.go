package starrocks

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Raw is SQL text that [SQL] inserts as it stands.
type Raw string

// MaxListItems is how many items to put in one IN list. StarRocks refuses more than 10,000 (expr_children_limit).
const MaxListItems = 5000

// Name quotes an identifier. Several parts make a qualified name.
func Name(parts ...string) Raw {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return Raw(strings.Join(quoted, "."))
}

// Join joins pieces of SQL, such as conditions with " AND ".
func Join(pieces []Raw, separator string) Raw {
	var b strings.Builder
	for i, piece := range pieces {
		if i > 0 {
			b.WriteString(separator)
		}
		b.WriteString(string(piece))
	}
	return Raw(b.String())
}

// SQL replaces each ? of template with an argument: a string, number, bool or time (as UTC) becomes a literal, a nil
// pointer NULL, and a slice a list with commas. Without arguments the template is returned as it is.
//
// The driver cannot do this: it knows no identifiers or lists, and prepares a statement whose names hold a question
// mark. SQL panics on arguments that do not suit the template, which is a mistake in the program.
func SQL(template string, args ...any) Raw {
	if len(args) == 0 {
		return Raw(template)
	}
	pieces := strings.Split(template, "?")
	if len(pieces) != len(args)+1 {
		panic(fmt.Sprintf("starrocks: %d arguments for %q", len(args), template))
	}
	var b strings.Builder
	for i, arg := range args {
		b.WriteString(pieces[i])
		writeLiteral(&b, reflect.ValueOf(arg))
	}
	b.WriteString(pieces[len(args)])
	return Raw(b.String())
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`, "\x00", `\0`, "\n", `\n`, "\r", `\r`, "\x1a", `\Z`)

func writeLiteral(b *strings.Builder, v reflect.Value) {
	if v = reflect.Indirect(v); !v.IsValid() {
		b.WriteString("NULL")
		return
	}
	switch {
	case v.Type() == reflect.TypeFor[Raw]():
		b.WriteString(v.String())
	case v.Type() == timeType:
		b.WriteString("'" + v.Interface().(time.Time).UTC().Format(time.DateTime) + "'")
	case v.Kind() == reflect.String:
		b.WriteString("'" + stringEscaper.Replace(v.String()) + "'")
	case v.Kind() == reflect.Bool:
		b.WriteString(strconv.FormatBool(v.Bool()))
	case v.CanInt():
		b.WriteString(strconv.FormatInt(v.Int(), 10))
	case v.CanFloat():
		b.WriteString(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	case v.Kind() == reflect.Slice && v.Len() == 0:
		b.WriteString("NULL") // IN () does not parse, and IN (NULL) matches nothing
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if i > 0 {
				b.WriteString(", ")
			}
			writeLiteral(b, v.Index(i))
		}
	default:
		panic(fmt.Sprintf("starrocks: no SQL literal for a %s", v.Type()))
	}
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// EscapeLike returns the LIKE pattern that matches exactly text.
func EscapeLike(text string) string { return likeEscaper.Replace(text) }
