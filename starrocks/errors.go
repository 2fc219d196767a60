package starrocks

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The kinds of failure that callers tell apart, with errors.Is.
var (
	ErrUnreachable = errors.New("cannot reach StarRocks")
	ErrLogin       = errors.New("StarRocks refused the login")
	ErrDenied      = errors.New("a grant is missing")
	ErrNotFound    = errors.New("no such database, table or column")
	ErrLabelUsed   = errors.New("the load label has been used")
)

// kindError gives a server's error a kind, and the words that help an operator.
type kindError struct {
	kind error
	text string
}

func (e kindError) Error() string { return e.text }
func (e kindError) Unwrap() error { return e.kind }

// unreachable holds one error for each FE that was tried.
type unreachable []error

func (u unreachable) Error() string {
	causes := make([]string, len(u))
	for i, err := range u {
		causes[i] = err.Error()
	}
	return fmt.Sprintf("cannot reach StarRocks at %s: check that an FE is up and that starrocks.addresses names its MySQL port (usually 9030)",
		strings.Join(causes, "; "))
}

func (u unreachable) Unwrap() error { return ErrUnreachable }

func lostConnection(err error) bool {
	if _, ok := errors.AsType[callerError](err); ok {
		return false
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	for _, lost := range []error{
		driver.ErrBadConn, mysql.ErrInvalidConn, mysql.ErrMalformPkt, mysql.ErrPktSync, io.EOF, io.ErrUnexpectedEOF,
	} {
		if errors.Is(err, lost) {
			return true
		}
	}
	return false
}

// callerError carries the error of a caller's row function past the checks for a lost connection.
type callerError struct{ error }

// plainCause drops the layers of a network error that only repeat the address.
func plainCause(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer in time")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// StarRocks sends most errors as 1064, so the text decides.
var (
	loginText     = regexp.MustCompile(`(?i)access denied for user .*using password|no authentication was successful`)
	deniedText    = regexp.MustCompile(`(?i)access denied|command denied|you need any privilege`)
	neededText    = regexp.MustCompile(`(?i)you need \(at least one of\) the ([A-Z_ ,/]+?) privilege\(s\)(?: on ([A-Z ]+?)(?: (\S+))?)? for this operation`)
	notFoundText  = regexp.MustCompile(`(?i)unknown (table|database|column)|(table|database|db) \S+ (is )?(not found|does not exist)|failed to find database|cannot be resolved`)
	labelText     = regexp.MustCompile(`(?i)label \[.*\] has already been used`)
	forgottenText = regexp.MustCompile(`(?i)transaction.* (does not exist|not found)`)
)

func (c *Client) explain(address string, err error) error {
	if caller, ok := errors.AsType[callerError](err); ok {
		return caller.error
	}
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		if loginText.MatchString(server.Message) {
			return c.loginError(address)
		}
		return c.classify(server.Message)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("connect to %s: %w: check starrocks.tls.ca_file and starrocks.tls.server_name", address, err)
	}
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		return kindError{ErrLogin, fmt.Sprintf("user %s is an LDAP user: set starrocks.ldap to true, and use TLS with it", c.opts.User)}
	case errors.Is(err, mysql.ErrNoTLS):
		return fmt.Errorf("the FE at %s does not offer TLS: set its ssl_keystore_location, or turn starrocks.tls off", address)
	}
	return err
}

func (c *Client) loginError(address string) error {
	return kindError{ErrLogin, fmt.Sprintf(
		"StarRocks at %s refused the login of user %s: check starrocks.user and the password (SRDLQ_PASSWORD or starrocks.password)",
		address, c.opts.User)}
}

func (c *Client) classify(message string) error {
	message = strings.Join(strings.Fields(message), " ")
	switch {
	case deniedText.MatchString(message):
		return kindError{ErrDenied, c.grantAdvice(message)}
	case labelText.MatchString(message):
		return kindError{ErrLabelUsed, message}
	case notFoundText.MatchString(message):
		return kindError{ErrNotFound, message}
	}
	return errors.New(message)
}

func (c *Client) grantAdvice(message string) string {
	const fix = "run the GRANT statements that `srdlq schema --grants` prints"
	m := neededText.FindStringSubmatch(message)
	if m == nil || m[2] == "" {
		return fmt.Sprintf("user %s lacks a grant (%s): %s", c.opts.User, message, fix)
	}
	return fmt.Sprintf("user %s lacks %s on %s: %s", c.opts.User, m[1], strings.TrimSpace(m[2]+" "+m[3]), fix)
}
