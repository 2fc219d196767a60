package config

import (
	"net"
	"strconv"
	"strings"
	"time"
)

// Metrics is where the agent serves its metrics and probes.
type Metrics struct {
	Listen    string   `yaml:"listen"` // empty if turned off
	WebConfig Path     `yaml:"web_config"`
	Refresh   Duration `yaml:"refresh"`

	// Chosen is true if the file names the address, and false for the default.
	Chosen bool
}

func (m *Metrics) defaults() { m.Listen, m.Refresh = "127.0.0.1:9764", Duration(time.Minute) }

func (m *Metrics) validate(c *checker) {
	m.Chosen = c.isSet("listen")
	if word := strings.ToLower(m.Listen); word == "" || word == "off" || word == "false" {
		m.Listen = ""
		return
	}
	_, port, err := net.SplitHostPort(m.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		c.fail("listen", `is %q, must be host:port, such as 127.0.0.1:9764 or ":9764" for every address, or off`, m.Listen)
	}
}
