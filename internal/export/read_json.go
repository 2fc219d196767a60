package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// lineCounter counts the line ends that have been read.
type lineCounter struct {
	io.Reader
	ends int
}

func (l *lineCounter) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.ends += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// jsonFile is JSON Lines, or what jq makes of them: objects over several lines, or one array.
type jsonFile struct {
	*jsontext.Decoder
	counter *lineCounter
}

// line returns that of the next token.
func (f jsonFile) line() int {
	return 1 + f.counter.ends - bytes.Count(bytes.TrimLeft(f.UnreadBuffer(), " \t\r\n,"), []byte("\n"))
}

func readJSON(in io.Reader, c *checker) error {
	counter := &lineCounter{Reader: in}
	f := jsonFile{jsontext.NewDecoder(counter), counter}
	for {
		kind := f.PeekKind()
		line := f.line()
		_, err := f.ReadToken()
		var members map[string]string
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && (kind == ']' || kind == '[' && f.StackDepth() == 1):
			continue
		case err == nil && kind != '{':
			err = errors.New("a record must be a JSON object")
		case err == nil:
			members, err = f.members()
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, plainJSONError(err))
		}
		if err := c.take(line, members[keyID], members[keyPayload], members[keyEncoding], members[keyKind]); err != nil {
			return err
		}
	}
}

// members reads the rest of an object, and returns those of its members that matter.
func (f jsonFile) members() (map[string]string, error) {
	members := map[string]string{}
	for {
		token, err := f.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() == '}' {
			break
		}
		if err := f.member(token.String(), members); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"id", "payload", "payload_encoding"} {
		if _, ok := members[columnKey(name)]; !ok {
			return nil, fmt.Errorf("the record has no %s: it needs id, payload and payload_encoding, as `srdlq export` writes them", name)
		}
	}
	return members, nil
}

func (f jsonFile) member(name string, into map[string]string) error {
	key := columnKey(name)
	if key != keyID && key != keyPayload && key != keyEncoding && key != keyKind {
		return f.SkipValue()
	}
	token, err := f.ReadToken()
	_, repeated := into[key]
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case repeated:
		return fmt.Errorf("%s is given twice: keep one", name)
	case kind == '"' || kind == '0' && key == keyID:
		into[key] = token.String()
	case key == keyPayload:
		return errors.New("the payload must be a string: in jq, turn it back with tojson")
	case kind != 'n':
		return fmt.Errorf("%s must be a string", name)
	}
	return nil
}

// plainJSONError drops the decoder's own words, which quote the text.
func plainJSONError(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file ends inside a record")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errors.New("a member is given twice: keep one")
	case syntax.Err != nil && strings.Contains(syntax.Err.Error(), "UTF-8"):
		return errNotUTF8
	}
	return errors.New(`this is not JSON: check its commas and straight quotes, and that each quote inside the payload is written \"`)
}
