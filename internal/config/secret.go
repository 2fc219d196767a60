package config

import (
	"fmt"
	"reflect"
	"regexp"
)

// Secret is text that no format, log or encoder prints. A field of this type also gets a key that ends in _file.
type Secret struct {
	reveal func() string // fmt would show a string, even through unexported fields
}

var secretType = reflect.TypeFor[Secret]()

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{func() string { return text }} }

// Reveal returns the text, which is empty if the secret is not set.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

func (Secret) String() string { return "[secret]" }

// Path is the name of a file. In the config file it takes ${VAR}, and is relative to that file.
type Path string

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

// expand leaves any other dollar sign alone, since passwords hold them.
func expand(text string, lookupEnv func(string) (string, bool)) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value, ok := lookupEnv(name)
		if !ok {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return expanded, err
}
