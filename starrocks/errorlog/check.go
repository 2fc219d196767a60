package errorlog

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// What a body is when it is not a whole log. StarRocks sends all of these with HTTP status 200.
var (
	ErrMissing     = errors.New("the error log is missing")
	ErrUnreachable = errors.New("the error log is out of reach")
	ErrCutShort    = errors.New("the error log is cut short")
	errNotALog     = errors.New("not a StarRocks error log")
)

// Check returns nil if body looks like a whole log. Otherwise its error says what the text is, without quoting it,
// and may wrap [ErrMissing], [ErrUnreachable] or [ErrCutShort].
func Check(body []byte) error {
	text := trimStart(string(body))
	cutShort := strings.HasPrefix(text, entryMark) && !strings.HasSuffix(text, "\n")
	if err := checkStart(text); err != nil && !cutShort {
		return err
	}
	if _, err := split(text, Options{}); err != nil {
		return err
	}
	if cutShort {
		return fmt.Errorf("%w: its last line has no end; fetch it again", ErrCutShort)
	}
	return nil
}

var accessFailure = regexp.MustCompile(`^Failed to access \S+ err: `)

// fetchFailure recognises the line that StarRocks gives in place of a log it could not get.
func fetchFailure(line string) error {
	switch {
	case strings.HasPrefix(line, "Unable to canonicalize "):
		return fmt.Errorf("%w: the text is the backend's reply for a file that has expired or lies on another node", ErrMissing)
	case strings.HasPrefix(line, "Failed to access ") && accessFailure.MatchString(line):
		return fmt.Errorf("%w: the text is load_tracking_logs' note that it could not download the file from its backend", ErrUnreachable)
	}
	return nil
}

// checkStart lets a fetch failure pass: split reports it, with the logs that may follow.
func checkStart(text string) error {
	isLog := strings.HasPrefix(text, entryMark) && strings.Contains(text, rowMark)
	if !isLog && fetchFailure(text) == nil {
		return fmt.Errorf("%w: the text is %s", errNotALog, describe(text))
	}
	return nil
}

var lookalikes = []struct{ prefix, what string }{
	{"file path is not allowed", "the backend's refusal of a path outside its error log directory; use the URL as StarRocks reports it"},
	{"error log can only be file", "the backend's reply for a directory; use the URL as StarRocks reports it"},
	{"parameter file not specified", "the backend's reply to a URL without ?file=; use the URL as StarRocks reports it"},
	{entryMark, "an error message with no row, as another program might print"},
	{"Error:\u00a0", "copied from a web page, with no-break spaces; download the log itself"},
	{"\x1b[", "copied from a terminal, with colour codes; download the log itself"},
	{"<", "an HTML page or XML, as a proxy, a login form or a wrong port sends"},
	{"{", "a JSON reply; if it has an ErrorURL, the log is at that address"},
	{"[", "a JSON reply or a list of values"},
	{"http://", "a URL; download the log from it first"},
	{"https://", "a URL; download the log from it first"},
	{"\xff\xfe", "in UTF-16; save it as UTF-8"},
	{"\xfe\xff", "in UTF-16; save it as UTF-8"},
	{"\x1f\x8b", "compressed with gzip; unpack it first"},
}

func describe(text string) string {
	if text == "" {
		return "empty"
	}
	for _, l := range lookalikes {
		if strings.HasPrefix(text, l.prefix) {
			return l.what
		}
	}
	return fmt.Sprintf("of type %s and does not begin with %q", http.DetectContentType([]byte(text)), entryMark)
}
