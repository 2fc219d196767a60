package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

const (
	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	sessionCookie = "srdlq_actions"
	sessionLength = 8 * time.Hour
)

// access is what web.web_config says of who may read.
type access struct {
	Users map[string]string `yaml:"basic_auth_users"`
	TLS   struct {
		ClientAuth string `yaml:"client_auth_type"`
		CAFile     string `yaml:"client_ca_file"`
		CA         string `yaml:"client_ca"`
	} `yaml:"tls_server_config"`
}

// checksCertificates needs an authority of the file's own. Without one, TLS takes a certificate from any public one.
func (a access) checksCertificates() bool {
	return a.TLS.ClientAuth == "RequireAndVerifyClientCert" && (a.TLS.CAFile != "" || a.TLS.CA != "")
}

// readAccess fails if anyone beyond this machine could read the page without a credential.
func (s *Server) readAccess() (a access, err error) {
	if path := string(s.config.Web.WebConfig); path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return a, fmt.Errorf("read web.web_config: %w", err)
		}
		if yaml.Unmarshal(text, &a) != nil { // its error may quote a secret
			return a, errors.New("read web.web_config: it is not in the format of Prometheus' --web.config.file")
		}
	}
	if !s.loopback && len(a.Users) == 0 && !a.checksCertificates() {
		return a, fmt.Errorf("web.listen is %q, where other machines could read the rows: listen on 127.0.0.1, "+
			"or give web.web_config a file with basic_auth_users, or with client_ca_file and client_auth_type: RequireAndVerifyClientCert", s.config.Web.Listen)
	}
	return a, nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		// The toolkit reads its file for each request, so an edit that removes the last user would open the page.
		a, err := s.readAccess()
		site := r.Header.Get("Sec-Fetch-Site")
		switch {
		case err != nil, !s.loopback && len(a.Users) == 0 && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0):
			http.Error(w, "The page is closed: web.web_config no longer says who may read it.", http.StatusServiceUnavailable)
		case !s.isOwnHost(r.Host):
			http.Error(w, "The page is not served under this name. If it should be, add the name to web.hosts.", http.StatusMisdirectedRequest)
		case (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document":
			http.Error(w, "Another site may link to this page, but not load it.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost keeps out a site that points its own name at this address. It cannot do that with an IP address.
func (s *Server) isOwnHost(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	listen, _, _ := net.SplitHostPort(s.config.Web.Listen)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || !s.loopback || slices.Contains(s.config.Web.Hosts, host)
	}
	return host == "localhost" || host != "" && strings.EqualFold(host, listen) || slices.Contains(s.config.Web.Hosts, host)
}

// actor names who acts, for the record of a run.
func (s *Server) actor(r *http.Request) string {
	name := "web"
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		name = r.TLS.VerifiedChains[0][0].Subject.CommonName
	}
	if a, err := s.readAccess(); err == nil && len(a.Users) > 0 { // or nobody has checked the header
		name, _, _ = r.BasicAuth()
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return name + "@" + host
}

func (s *Server) allowsActions() bool { return s.config.Web.ActionsPassword.Reveal() != "" }

func (s *Server) sign(text string) []byte {
	mac := hmac.New(sha256.New, s.sessionKey)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (s *Server) session(expires int64) string {
	return fmt.Sprintf("%d.%x", expires, s.sign(fmt.Sprint("session ", expires)))
}

func (s *Server) isUnlocked(r *http.Request) bool {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return false
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	expires, _ := strconv.ParseInt(text, 10, 64)
	return time.Now().Unix() < expires && hmac.Equal([]byte(cookie.Value), []byte(s.session(expires)))
}

type unlockView struct {
	Action  string
	Fields  url.Values
	Problem string
}

// unlocked asks for the password of actions, in a form that then sends the same request again.
func (s *Server) unlocked(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.allowsActions() {
			return refusal{http.StatusForbidden, errors.New("this page only reads: set web.actions_password to allow actions")}
		}
		if err := r.ParseForm(); err != nil {
			return badRequest(err)
		}
		typed := r.PostForm.Get("password")
		r.PostForm.Del("password")
		view, code := unlockView{Action: r.URL.EscapedPath(), Fields: r.PostForm}, http.StatusForbidden
		switch {
		case s.isUnlocked(r):
			return next(w, r)
		case typed == "":
		case !s.guesses.Allow():
			view.Problem, code = "There have been too many attempts. Wait a few seconds.", http.StatusTooManyRequests
		case !hmac.Equal(s.sign(typed), s.sign(s.config.Web.ActionsPassword.Reveal())):
			view.Problem = "That is not the password."
			s.log.Warn().Str("actor", s.actor(r)).Msg("wrong password for the web page's actions")
		default:
			cookie := &http.Cookie{
				Name: sessionCookie, Value: s.session(time.Now().Add(sessionLength).Unix()), Path: "/",
				HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:") || r.TLS != nil,
			}
			http.SetCookie(w, cookie)
			r.Header.Set("Cookie", cookie.Name+"="+cookie.Value)
			return next(w, r)
		}
		return s.render(w, r, code, "unlock", "Unlock actions", view)
	}
}

func (*Server) lock(w http.ResponseWriter, r *http.Request) error {
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Path: "/", MaxAge: -1})
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}
