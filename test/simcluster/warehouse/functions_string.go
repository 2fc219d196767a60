package warehouse

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/srdlq/srdlq/test/simcluster/schema"
)

func stringFunctions() map[string]function {
	return map[string]function{
		"concat":    {"a*", func(a *analyzer, _ string, args []node) node { return a.concat(args) }},
		"concat_ws": {"ss*", concatWithSeparator},
		"null_or_empty": {"s", func(a *analyzer, name string, args []node) node {
			return a.apply(name, booleanType, func(x []datum) datum { return boolean(x[0] == nil || x[0] == "") }, args...)
		}},
		"length":                       pure("s", intType, func(x arguments) datum { return int64(len(x.str(0))) }),
		"char_length character_length": pure("s", intType, func(x arguments) datum { return int64(utf8.RuneCountInString(x.str(0))) }),
		"lower lcase":                  pure("s", varcharType, func(x arguments) datum { return flipCase(x.str(0), 'A', 'Z') }),
		"upper ucase":                  pure("s", varcharType, func(x arguments) datum { return flipCase(x.str(0), 'a', 'z') }),
		"trim":                         trimmer(strings.Trim),
		"ltrim":                        trimmer(strings.TrimLeft),
		"rtrim":                        trimmer(strings.TrimRight),
		"substr substring": pure("si|i", varcharType, func(x arguments) datum {
			return substring(x.str(0), x.int(1), x.intOr(2, maxVarchar))
		}),
		"left strleft": pure("si", varcharType, func(x arguments) datum { return substring(x.str(0), 1, x.int(1)) }),
		"right strright": pure("si", varcharType, func(x arguments) datum {
			return substring(x.str(0), -min(x.int(1), int64(utf8.RuneCountInString(x.str(0)))), x.int(1))
		}),
		"instr":  pure("ss", intType, func(x arguments) datum { return locate(x.str(1), x.str(0), 1) }),
		"locate": pure("ss|i", intType, func(x arguments) datum { return locate(x.str(0), x.str(1), x.intOr(2, 1)) }),
		"replace": pure("sss", varcharType, func(x arguments) datum {
			if x.str(1) == "" {
				return x[0]
			}
			return strings.ReplaceAll(x.str(0), x.str(1), x.str(2))
		}),
		"split_part": pure("ssi", varcharType, splitPart),
		"split": pure("ss", schema.Type{Kind: schema.Array, Elem: &varcharType}, func(x arguments) datum {
			return schema.ArrayOf(texts(strings.Split(x.str(0), x.str(1))...), varcharType).Text
		}),
		"starts_with": pure("ss", booleanType, func(x arguments) datum { return boolean(strings.HasPrefix(x.str(0), x.str(1))) }),
		"ends_with":   pure("ss", booleanType, func(x arguments) datum { return boolean(strings.HasSuffix(x.str(0), x.str(1))) }),
		"strcmp":      pure("ss", intType, func(x arguments) datum { return int64(order(x[0], x[1])) }),
		"find_in_set": pure("ss", intType, func(x arguments) datum {
			return int64(slices.Index(strings.Split(x.str(1), ","), x.str(0)) + 1)
		}),
		"ascii": pure("s", intType, func(x arguments) datum { return int64((x.str(0) + "\x00")[0]) }),
		"char":  pure("i", varcharType, func(x arguments) datum { return string([]byte{byte(x.int(0))}) }),
		"repeat": pure("si", varcharType, func(x arguments) datum {
			return bounded(strings.Repeat(x.str(0), int(min(max(x.int(1), 0), int64(maxVarchar/max(len(x.str(0)), 1)+1)))))
		}),
		"lpad": padder(func(s, pad string) string { return pad + s }),
		"rpad": padder(func(s, pad string) string { return s + pad }),
	}
}

func (x arguments) intOr(i int, absent int64) int64 {
	if i >= len(x) {
		return absent
	}
	return x.int(i)
}

func (x arguments) strOr(i int, absent string) string {
	if i >= len(x) {
		return absent
	}
	return x.str(i)
}

// bounded makes NULL of a string that no VARCHAR holds.
func bounded(s string) datum {
	if len(s) > maxVarchar {
		return nil
	}
	return s
}

func joinPresent(x []datum, separator string) datum {
	var items []string
	for _, d := range x {
		if s, ok := d.(string); ok {
			items = append(items, s)
		}
	}
	return bounded(strings.Join(items, separator))
}

func (a *analyzer) concat(args []node) node {
	return a.strictCall("concat", varcharType, func(x arguments) datum { return joinPresent(x, "") }, a.castAll(args, varcharType)...)
}

func concatWithSeparator(a *analyzer, name string, args []node) node {
	return a.apply(name, varcharType, func(x []datum) datum {
		if x[0] == nil {
			return nil
		}
		return joinPresent(x[1:], x[0].(string))
	}, args...)
}

// flipCase leaves all but ASCII alone, as StarRocks does.
func flipCase(s string, from, to byte) string {
	b := []byte(s)
	for i, c := range b {
		if from <= c && c <= to {
			b[i] ^= 'a' - 'A'
		}
	}
	return string(b)
}

func trimmer(trim func(s, cutset string) string) function {
	return pure("s|s", varcharType, func(x arguments) datum { return trim(x.str(0), x.strOr(1, " ")) })
}

func padder(join func(s, pad string) string) function {
	return pure("si|s", varcharType, func(x arguments) datum {
		s, n, pad := x.str(0), x.int(1), x.strOr(2, " ")
		if n < 0 || n > maxVarchar {
			return nil
		}
		missing := max(n-int64(utf8.RuneCountInString(s)), 0)
		return join(substring(s, 1, n), substring(strings.Repeat(pad, int(missing)), 1, missing))
	})
}

// skip returns the offset in bytes of the character after the first n.
func skip(s string, n int64) int {
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

func substring(s string, position, length int64) string {
	if position < 0 {
		position += int64(utf8.RuneCountInString(s)) + 1
	}
	if position <= 0 {
		return ""
	}
	s = s[skip(s, position-1):]
	return s[:skip(s, length)]
}

func locate(needle, s string, from int64) int64 {
	if from < 1 || from > int64(max(utf8.RuneCountInString(s), 1)) {
		return 0
	}
	before, _, found := strings.Cut(s[skip(s, from-1):], needle)
	if !found {
		return 0
	}
	return from + int64(utf8.RuneCountInString(before))
}

func splitPart(x arguments) datum {
	parts, n := strings.Split(x.str(0), x.str(1)), x.int(2)
	if n < 0 {
		n += int64(len(parts)) + 1
	}
	if n < 1 || n > int64(len(parts)) {
		return nil
	}
	return parts[n-1]
}

func patternFunctions() map[string]function {
	matches := func(re *regexp.Regexp, x arguments) datum { return boolean(re.MatchString(x.str(0))) }
	return map[string]function{
		"like":         matcher("ss", booleanType, likePattern, matches),
		"regexp rlike": matcher("ss", booleanType, regexpPattern, matches),
		"regexp_extract": matcher("ssi", varcharType, regexpPattern, func(re *regexp.Regexp, x arguments) datum {
			if groups, i := re.FindStringSubmatch(x.str(0)), x.int(2); 0 <= i && i < int64(len(groups)) {
				return groups[i]
			}
			return ""
		}),
		"regexp_replace": matcher("sss", varcharType, regexpPattern, func(re *regexp.Regexp, x arguments) datum {
			return re.ReplaceAllString(x.str(0), rewriteToken.ReplaceAllStringFunc(x.str(2), goRewriteToken))
		}),
	}
}

// matcher defines a function whose second argument is a pattern, compiled once if it is constant.
func matcher(params string, t schema.Type, compile func(string) *regexp.Regexp, f func(*regexp.Regexp, arguments) datum) function {
	return function{params, func(a *analyzer, name string, args []node) node {
		if pattern, ok := args[1].value.(string); ok {
			re := compile(pattern)
			return a.strictCall(name, t, func(x arguments) datum { return f(re, x) }, args...)
		}
		return a.strictCall(name, t, func(x arguments) datum { return f(compile(x.str(1)), x) }, args...)
	}}
}

func regexpPattern(pattern string) *regexp.Regexp {
	re, err := regexp.Compile("(?s)" + pattern)
	if err != nil {
		panic(failure("Invalid regex expression: %s", pattern))
	}
	return re
}

func likePattern(pattern string) *regexp.Regexp {
	var re strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case !escaped && r == '%':
			re.WriteString(".*")
		case !escaped && r == '_':
			re.WriteString(".")
		case escaped || r != '\\':
			re.WriteString(regexp.QuoteMeta(string(r)))
		}
		escaped = !escaped && r == '\\'
	}
	return regexpPattern("^" + re.String() + "$")
}

// rewriteToken finds what RE2 and Go spell differently in a replacement.
var rewriteToken = regexp.MustCompile(`\\[0-9\\]|\$`)

func goRewriteToken(token string) string {
	switch token {
	case "$":
		return "$$"
	case `\\`:
		return `\`
	}
	return "${" + token[1:] + "}"
}

func codingFunctions() map[string]function {
	digests := map[int64]func() hash.Hash{224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}
	return map[string]function{
		"md5": pure("s", varcharType, func(x arguments) datum { return digest(md5.New(), x.str(0)) }),
		"sha2": pure("si", varcharType, func(x arguments) datum {
			if start, ok := digests[x.int(1)]; ok {
				return digest(start(), x.str(0))
			}
			return nil
		}),
		"hex": {"a", func(a *analyzer, name string, args []node) node {
			if isInt64(args[0].typ) {
				return a.strictCall(name, varcharType, func(x arguments) datum { return fmt.Sprintf("%X", uint64(x.int(0))) }, args...)
			}
			return a.strictCall(name, varcharType, func(x arguments) datum { return fmt.Sprintf("%X", x.str(0)) }, a.cast(args[0], varcharType))
		}},
		"unhex hex_decode_string": pure("s", varcharType, func(x arguments) datum {
			if raw, err := hex.DecodeString(x.str(0)); err == nil {
				return string(raw)
			}
			return ""
		}),
		"to_base64": pure("s", varcharType, func(x arguments) datum {
			if x.str(0) == "" {
				return nil
			}
			return base64.StdEncoding.EncodeToString([]byte(x.str(0)))
		}),
		"from_base64 base64_decode_string": pure("s", varcharType, func(x arguments) datum {
			if raw, err := base64.StdEncoding.DecodeString(x.str(0)); err == nil && len(raw) > 0 {
				return string(raw)
			}
			return nil
		}),
	}
}

func digest(h hash.Hash, s string) string {
	h.Write([]byte(s))
	return hex.EncodeToString(h.Sum(nil))
}
