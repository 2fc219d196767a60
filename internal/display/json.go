package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
)

// JSONLine prints a value as one line of JSON. It also escapes what JSON allows raw but a terminal would act on.
func JSONLine(w io.Writer, value any) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := bytes.NewBuffer(make([]byte, 0, plain.Len()))
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(line, `\u%04x`, unit)
		}
	}
	_, err := line.WriteTo(w)
	return err
}
