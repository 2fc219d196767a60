package config

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
)

// Web is where the agent serves the page for triage, and to whom.
type Web struct {
	Listen          string   `yaml:"listen"` // empty if turned off
	WebConfig       Path     `yaml:"web_config"`
	Hosts           []string `yaml:"hosts"` // in lower case
	ActionsPassword Secret   `yaml:"actions_password"`
}

const shortestActionsPassword = 12

var hostName = regexp.MustCompile(`^[a-z0-9_.-]+$`)

func (w *Web) validate(c *checker) {
	if word := strings.ToLower(w.Listen); word == "off" || word == "false" {
		w.Listen = ""
	}
	_, port, err := net.SplitHostPort(w.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); w.Listen != "" && (err != nil || portErr != nil) {
		c.fail("listen", `is %q, must be host:port, such as 127.0.0.1:9765, or off`, w.Listen)
	}
	for i, host := range w.Hosts {
		if w.Hosts[i] = strings.ToLower(host); !hostName.MatchString(w.Hosts[i]) {
			c.fail(fmt.Sprintf("hosts[%d]", i), "is %q, must be one name such as dlq.example.com, with no scheme, port or wildcard", host)
		}
	}
	if password := w.ActionsPassword.Reveal(); password != "" && len(password) < shortestActionsPassword {
		c.fail("actions_password", "must have at least %d characters", shortestActionsPassword)
	}
}
