package simcluster

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"
)

const (
	errorLogDir  = "/opt/starrocks/be/storage/error_log"
	errorLogPath = "/api/_load_error_log"
	logRetention = 48 * time.Hour
)

// errorLog is a file on a BE's disk.
type errorLog struct {
	be      *backend
	name    string
	body    []byte
	written time.Time
}

func (c *Cluster) newUUID() uuid.UUID {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], c.rng.Uint64())
	binary.BigEndian.PutUint64(id[8:], c.rng.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

// writeLog names the file after the load's only fragment, whose id is the load's plus one.
func (c *Cluster) writeLog(be *backend, loadID uuid.UUID, body []byte) *errorLog {
	name := fmt.Sprintf("error_log_%x_%x", binary.BigEndian.Uint64(loadID[:8]), binary.BigEndian.Uint64(loadID[8:])+1)
	if c.opts.RandomLogSuffix {
		name += fmt.Sprintf("_%016x%016x", c.rng.Uint64(), c.rng.Uint64())
	}
	be.logs[name] = &errorLog{be: be, name: name, body: body, written: c.Now()}
	return be.logs[name]
}

// url returns "" for a nil log.
func (l *errorLog) url() string {
	if l == nil {
		return ""
	}
	return "http://" + l.be.Advertised + errorLogPath + "?file=" + l.name
}

func (l *errorLog) exists() bool { return l.be.logs[l.name] == l }

// noSuchLog is what a BE sends, with status 200, for a file that it does not have.
func noSuchLog(name string) string {
	return "Unable to canonicalize " + errorLogDir + "/" + name + ": No such file or directory"
}
