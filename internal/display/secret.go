package display

import (
	"strings"

	"github.com/srdlq/srdlq/starrocks"
)

// HideSecret takes a secret out of what a server says, which may quote it as it is or as a statement spelt it.
func HideSecret(text, secret string) string {
	if secret == "" {
		return text
	}
	literal := starrocks.SQL("?", secret)
	return strings.NewReplacer(string(literal[1:len(literal)-1]), "[secret]", secret, "[secret]").Replace(text)
}
