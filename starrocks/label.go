package starrocks

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Label is a Routine Load task's label, which alone ties the task to its job.
type Label struct {
	JobName string
	JobID   int64
	TaskID  string // a UUID in lower case
}

var labelShape = regexp.MustCompile(`(?s)^(.+)-([1-9]\d{0,17})-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// ParseLabel reads "<job name>-<job id>-<task UUID>", and reports whether text has that shape.
func ParseLabel(text string) (Label, bool) {
	m := labelShape.FindStringSubmatch(text)
	if m == nil {
		return Label{}, false
	}
	id, err := strconv.ParseInt(m[2], 10, 64)
	return Label{JobName: m[1], JobID: id, TaskID: m[3]}, err == nil
}

func (l Label) String() string { return fmt.Sprintf("%s-%d-%s", l.JobName, l.JobID, l.TaskID) }

// LogURL is the place of an error log.
type LogURL struct {
	Host string // host:port, as the node names itself
	File string
}

const logPath = "/api/_load_error_log"

// Some builds of 2026 add a random suffix to the name.
var logFileShape = regexp.MustCompile(`^error_log_([0-9a-f]{1,16})_([0-9a-f]{1,16})(?:_[0-9a-f]{1,64})?$`)

// ParseLogURL reads the URL of an error log. It refuses any other, so that nothing else is ever requested.
func ParseLogURL(text string) (LogURL, error) {
	// Not url.Parse, which refuses the IPv6 hosts that 3.1 prints without brackets.
	rest, isHTTP := strings.CutPrefix(text, "http://")
	address, file, isLog := strings.Cut(rest, logPath+"?file=")
	colon := strings.LastIndexByte(address, ':')
	if isHTTP && isLog && colon > 0 && logFileShape.MatchString(file) {
		host := net.JoinHostPort(strings.Trim(address[:colon], "[]"), address[colon+1:])
		if u, err := url.Parse("http://" + host); err == nil && u.Host == host && u.Hostname() != "" && u.Port() != "" {
			return LogURL{Host: host, File: file}, nil
		}
	}
	return LogURL{}, fmt.Errorf("%q is not the URL of an error log", text)
}

// parseLogURLs returns the URLs that it can read, and an error if there was another.
func parseLogURLs(list string) (logs []LogURL, err error) {
	for _, text := range splitList(list) {
		if log, bad := ParseLogURL(text); bad != nil {
			err = bad
		} else {
			logs = append(logs, log)
		}
	}
	return logs, err
}

func (u LogURL) String() string { return "http://" + u.Host + logPath + "?file=" + u.File }

// TaskID returns the UUID of the task that wrote the log. The file is named after it, with the lower half plus one.
func (u LogURL) TaskID() string {
	m := logFileShape.FindStringSubmatch(u.File)
	if m == nil {
		return ""
	}
	high, _ := strconv.ParseUint(m[1], 16, 64)
	low, _ := strconv.ParseUint(m[2], 16, 64)
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], high)
	binary.BigEndian.PutUint64(id[8:], low-1)
	return id.String()
}

// LogFile returns the name that a task's log has unless StarRocks gave it a random suffix.
func LogFile(taskID string) (string, bool) {
	id, err := uuid.Parse(taskID)
	return fmt.Sprintf("error_log_%x_%x", binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:])+1), err == nil
}
