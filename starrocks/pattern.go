package starrocks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// JobPattern matches jobs by database and name. In both parts * is any text and ? one character; the rest is literal.
type JobPattern struct {
	database, name glob
}

// ParseJobPattern reads "database.job". Without a dot it names a job in any database.
func ParseJobPattern(text string) (JobPattern, error) {
	database, name, ok := strings.Cut(text, ".")
	if !ok {
		database, name = "*", text
	}
	if database == "" || name == "" {
		return JobPattern{}, fmt.Errorf("job pattern is %q, must be database.job, such as shop.orders or shop.*", text)
	}
	return JobPattern{newGlob(database), newGlob(name)}, nil
}

// UnmarshalText is [ParseJobPattern].
func (p *JobPattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParseJobPattern(string(text))
	return err
}

func (p JobPattern) String() string { return p.database.text + "." + p.name.text }

// Match reports whether the pattern matches a job.
func (p JobPattern) Match(database, name string) bool {
	return p.database.match(database) && p.name.match(name)
}

// Condition returns the pattern as SQL on the columns db_name and job_name.
func (p JobPattern) Condition() Raw {
	return SQL("(db_name LIKE ? AND job_name LIKE ?)", p.database.like(), p.name.like())
}

// JobFilter selects the jobs that match one of Include and none of Exclude. An empty Include matches all.
type JobFilter struct {
	Include, Exclude []JobPattern
}

// Match reports whether the filter selects a job.
func (f JobFilter) Match(database, name string) bool {
	matches := func(p JobPattern) bool { return p.Match(database, name) }
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, matches)) && !slices.ContainsFunc(f.Exclude, matches)
}

// MatchDatabase reports whether the filter could select a job of a database.
func (f JobFilter) MatchDatabase(database string) bool {
	some := func(p JobPattern) bool { return p.database.match(database) }
	all := func(p JobPattern) bool { return some(p) && p.name.text == "*" }
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, some)) && !slices.ContainsFunc(f.Exclude, all)
}

// Condition returns the filter as SQL on the columns db_name and job_name.
func (f JobFilter) Condition() Raw {
	anyOf := func(patterns []JobPattern) Raw {
		conditions := make([]Raw, len(patterns))
		for i, p := range patterns {
			conditions[i] = p.Condition()
		}
		return "(" + Join(conditions, " OR ") + ")"
	}
	condition := Raw("true")
	if len(f.Include) > 0 {
		condition = anyOf(f.Include)
	}
	if len(f.Exclude) > 0 {
		condition += " AND NOT " + anyOf(f.Exclude)
	}
	return condition
}

// glob is not path.Match, to which slashes, brackets and backslashes in a name would mean something.
type glob struct {
	text string
	re   *regexp.Regexp
}

func newGlob(text string) glob {
	expr := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD")))
	return glob{text, regexp.MustCompile("(?s)^" + expr + "$")}
}

func (g glob) match(s string) bool { return g.re != nil && g.re.MatchString(s) }

func (g glob) like() string {
	return strings.NewReplacer("*", "%", "?", "_").Replace(EscapeLike(g.text))
}
