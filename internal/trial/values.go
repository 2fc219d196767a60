package trial

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// Values are some columns of a row, in a form that is equal exactly if their texts are.
type Values string

const nullValue = "-"

// SelectValues returns the SQL for the [Values] of some columns, in any table that has them.
func SelectValues(columns []string) starrocks.Raw {
	texts := make([]starrocks.Raw, len(columns))
	for i, name := range columns {
		texts[i] = starrocks.SQL("coalesce(hex(CAST(? AS VARCHAR)), ?)", starrocks.Name(name), nullValue)
	}
	return starrocks.SQL("concat(?, '')", starrocks.Join(texts, ", ',', "))
}

// Texts returns each value as StarRocks prints it, or nil for NULL.
func (v Values) Texts() (texts []*string) {
	for field := range strings.SplitSeq(string(v), ",") {
		var text *string
		if b, err := hex.DecodeString(field); err == nil {
			text = new(string(b))
		}
		texts = append(texts, text)
	}
	return texts
}

func (s *Session) readValues(l *layout, columns []string) error {
	for _, name := range columns {
		if c := l.column(name); c == nil || c.lossy {
			return fmt.Errorf("the value of column %s cannot be told from a row", name)
		}
	}
	s.exact.list += ", " + SelectValues(columns) + " AS `texts`"
	return nil
}
