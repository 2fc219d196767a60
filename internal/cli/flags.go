package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// nonEmpty keeps a script's unset variable from turning a filter off.
type nonEmpty struct{ text *string }

func (n nonEmpty) String() string { return *n.text }
func (nonEmpty) Type() string     { return "string" }

func (n nonEmpty) Set(text string) error {
	if *n.text = text; text == "" {
		return errors.New("it is empty")
	}
	return nil
}

// once is for a flag that other commands let one repeat, and of which this one would silently drop all but the last.
type once struct{ nonEmpty }

func (o once) Set(text string) error {
	if *o.text != "" {
		return errors.New("give it once, and run the command again for another")
	}
	return o.nonEmpty.Set(text)
}

// batchFlag is --batch, by which a person says what became of a load that StarRocks has forgotten.
type batchFlag string

func (f *batchFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(nonEmpty{(*string)(f)}, "batch", "say that a batch whose outcome cannot be learnt has `arrived|lost`")
}

// arrived returns nil without the flag.
func (f *batchFlag) arrived() (arrived *bool, err error) {
	switch word := strings.ToLower(string(*f)); word {
	case "arrived", "lost":
		arrived = new(word == "arrived")
	case "":
	default:
		err = usagef("--batch is %q, must be arrived or lost", *f)
	}
	return arrived, err
}

const screenful = 50

// addLimit adds --limit, and returns a function that reads it once the flags are parsed.
func (s *session) addLimit(cmd *cobra.Command, things string) func() int {
	limit := cmd.Flags().Uint32("limit", 0, fmt.Sprintf("print at most `N` %s, or all for 0 (default %d, and all with --json)", things, screenful))
	return func() int {
		if !cmd.Flags().Changed("limit") && !s.json {
			return screenful
		}
		return int(*limit)
	}
}

func splitBrokers(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; ", r) })
}

// readProperties adds the values of --property to a job's Kafka properties.
func readProperties(into map[string]string, values []string) error {
	for _, property := range values {
		key, value, ok := strings.Cut(property, "=")
		if !ok {
			return usagef("--property takes KEY=VALUE, such as security.protocol=SSL")
		}
		into["property."+strings.TrimPrefix(key, "property.")] = value
	}
	return nil
}
