package clauses

import (
	"regexp"
	"strings"
)

// reserved holds the words that some release from 3.1 on does not take as a bare name.
var reserved = wordSet(`
	add all alter analyze and array as asc asof between bigint bitmap bitshiftleft bitshiftright bitshiftrightlogical both
	by case char character check collate column compaction convert create cross cube current_date current_group
	current_role current_time current_timestamp current_user current_warehouse database databases decimal decimal128
	decimal256 decimal32 decimal64 decimalv2 default deferred delete dense_rank desc describe distinct div double drop dual
	else except exists explain false files first_value float for force from full function gin grant group grouping
	grouping_id groups having hll if ignore immediate in index infile inner insert int integer intersect into invoker is
	join json key keys kill lag largeint last_value lateral lead left like limit load localtime localtimestamp maxvalue
	microsecond millisecond mod not ntile null on optimize or order outer outfile over partition percentile prepare primary
	procedure queries range read regexp release rename replace revoke right rlike row_number rows running schema schemas
	select set set_var show smallint system table terminated text then tinyint to true union unique unsigned update use
	using values varchar variant when where with`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var bareName = regexp.MustCompile(`^\d*[A-Za-z_$\x{80}-\x{ffff}][\w$\x{80}-\x{ffff}]*$`)

// isWord reports whether StarRocks reads name as one word.
func isWord(name string) bool { return bareName.MatchString(name) && number.FindString(name) != name }

func needsQuotes(name string) bool { return !isWord(name) || reserved[strings.ToLower(name)] }
