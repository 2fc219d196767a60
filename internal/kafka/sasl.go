package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Mechanism is a way to log in, by Kafka's name for it.
type Mechanism string

// The mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	Scram256    Mechanism = "SCRAM-SHA-256"
	Scram512    Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
)

// SASL is a login. The zero value is none.
type SASL struct {
	Mechanism      Mechanism
	User, Password string

	// OAUTHBEARER takes a Token, or gets one from TokenURL with User and Password as the client's id and secret.
	Token, TokenURL string
	Scopes          []string
	Extensions      map[string]string
}

func (s SASL) mechanism(timeout time.Duration) (sasl.Mechanism, error) {
	switch s.Mechanism {
	case Plain:
		return plain.Auth{User: s.User, Pass: s.Password}.AsMechanism(), nil
	case Scram256:
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha256Mechanism(), nil
	case Scram512:
		return scram.Auth{User: s.User, Pass: s.Password}.AsSha512Mechanism(), nil
	case OAuthBearer:
		tokens := s.tokens(timeout)
		return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
			token, err := tokens.Token()
			if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text quotes the body
				err = fmt.Errorf("the server answered %s", refusal.Response.Status)
			}
			if err != nil {
				return oauth.Auth{}, tokenError{err.Error()}
			}
			return oauth.Auth{Token: token.AccessToken, Extensions: s.Extensions}, nil
		}), nil
	}
	return nil, fmt.Errorf("unknown SASL mechanism %q", s.Mechanism)
}

// tokens keeps a token until it is about to expire.
func (s SASL) tokens(timeout time.Duration) oauth2.TokenSource {
	if s.TokenURL == "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: s.Token})
	}
	// A redirect would take the client's secret to another host.
	web := &http.Client{Timeout: timeout / 3, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	grant := clientcredentials.Config{ClientID: s.User, ClientSecret: s.Password, TokenURL: s.TokenURL, Scopes: s.Scopes}
	return grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, web))
}

// tokenError hides a network error's type, which would pass for the broker's.
type tokenError struct{ text string }

func (e tokenError) Error() string { return e.text }
