// Package redact hides personal data in letters: for one reader with [Rules.Reader], or for good with [Rules.Gate].
//
// When in doubt it hides more. A payload that cannot be taken apart is hidden whole.
package redact

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Mask stands in for what is hidden.
const Mask = "[redacted]"

// Rule says what to hide in the letters of some jobs.
type Rule struct {
	Jobs     []starrocks.JobPattern // none is all
	Paths    []Path
	Columns  []string // of the table or the source; also the names of JSON members and of headers
	Patterns []Pattern
	All      bool // the whole payload, key and headers
	// InStorage applies the rule before a letter is stored. Every rule applies to a reader who asks.
	InStorage bool
}

// Rules are all that are configured. Those that cover a job add up.
type Rules []Rule

// merged returns the sum of the rules for a job, and whether there is any.
func (rules Rules) merged(database, job string) (sum Rule, covered bool) {
	for _, r := range rules {
		if (starrocks.JobFilter{Include: r.Jobs}).Match(database, job) {
			sum.Paths, sum.Columns = append(sum.Paths, r.Paths...), append(sum.Columns, r.Columns...)
			sum.Patterns, sum.All, covered = append(sum.Patterns, r.Patterns...), sum.All || r.All, true
		}
	}
	return sum, covered
}

// namesFields reports whether applying the rule takes knowing where a row's fields are.
func (r Rule) namesFields() bool { return len(r.Paths)+len(r.Columns) > 0 }

// Pattern is a regular expression.
type Pattern struct{ re *regexp.Regexp }

// UnmarshalText reads RE2's syntax.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	if p.re, err = regexp.Compile(string(text)); err == nil && p.re.MatchString("") {
		return fmt.Errorf("%q also matches no text at all: write + in place of *", text)
	}
	return err
}

// mask hides whatever any of some patterns matches. All look at the original text, so that none spoils another's match.
func mask(text string, patterns []Pattern) string {
	if len(patterns) == 0 {
		return text
	}
	var spans [][]int
	for _, p := range patterns {
		spans = append(spans, p.re.FindAllStringIndex(text, -1)...)
	}
	if len(spans) == 0 {
		return text
	}
	for at := 0; strings.Contains(text[at:], Mask); { // a match inside an earlier mask becomes part of it
		at += strings.Index(text[at:], Mask) + len(Mask)
		spans = append(spans, []int{at - len(Mask), at})
	}
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var out strings.Builder
	end := 0
	for _, span := range spans {
		if span[0] >= end && span[1] > span[0] {
			out.WriteString(text[end:span[0]] + Mask)
			end = span[1]
		} else if span[0] < end {
			end = max(end, span[1])
		}
	}
	return out.String() + text[end:]
}

// Path is a JSON path. It goes by names alone, in any letter case: a path into an array reaches every element.
type Path struct {
	names []string // "*" is any
	deep  bool     // it may start at any depth
}

var pathStep = regexp.MustCompile(`^(?:\.?\[(?:\d*|\*)\]|\.?\[(?:'([^']+)'|"([^"]+)")\]|\."([^"]+)"|\.([^.\[\]"]+))`)

// UnmarshalText reads $.a.b, $.a[*].b, $.*.b, $["a.b"] or $..b. The leading $. may be left out.
func (p *Path) UnmarshalText(text []byte) error {
	rest, rooted := strings.CutPrefix(string(text), "$")
	if len(text) == 0 {
		return errors.New("the path is empty")
	}
	if !rooted && rest[0] != '.' {
		rest = "." + rest
	}
	*p = Path{deep: strings.HasPrefix(rest, "..")}
	if p.deep {
		rest = rest[1:]
	}
	for rest != "" {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil || strings.ContainsAny(step[4], ",/") {
			return fmt.Errorf(`%q is not a JSON path such as $.customer.email, $.items[*].card, $["a.b"] or $..email`, text)
		}
		if name := strings.Join(step[1:], ""); name != "" {
			p.names = append(p.names, name)
		}
		rest = rest[len(step[0]):]
	}
	return nil
}

// reaches reports whether the path ends at the value that some names lead to.
func (p Path) reaches(names []string) bool {
	if p.deep && len(names) > len(p.names) {
		names = names[len(names)-len(p.names):]
	}
	return slices.EqualFunc(p.names, names, stepMatches)
}

func stepMatches(step, name string) bool { return step == "*" || strings.EqualFold(step, name) }

// around returns the path as it could be meant for a job with a json_root. A payload is either a message or a row from
// under the root, and the path may have been written for either.
func (p Path) around(root Path) []Path {
	paths := []Path{p, {names: slices.Concat(root.names, p.names)}}
	for skipped := range len(root.names) {
		if skipped > 0 && !p.deep {
			break
		}
		if n := min(len(p.names), len(root.names)-skipped); slices.EqualFunc(p.names[:n], root.names[skipped:][:n], stepMatches) {
			paths = append(paths, Path{names: p.names[n:]})
		}
	}
	return paths
}
