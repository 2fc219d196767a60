package collector

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// spool is the state directory: the queue as one file, and a file for each log that has been fetched and not yet stored.
type spool struct {
	dir    string
	limit  int64
	lock   *flock.Flock
	holder string

	mu         sync.Mutex
	onDisk     map[string]int64 // log sizes by task id
	inMemory   map[string][]byte
	diskBytes  int64
	heldBytes  int64
	queueBytes int64
	queueSum   [sha256.Size]byte
	queueErr   error // why the queue is not on disk
}

// memoryBytes is how much of the logs is held in memory when the spool cannot take them. With it, a full disk alone
// does not stop collection.
const memoryBytes = 32 << 20

const (
	queueFile = "queue.json"
	logsDir   = "logs"
)

var errSpoolFull = errors.New("the spool is full")

func openSpool(dir string, limit int64) (*spool, error) {
	if err := os.MkdirAll(filepath.Join(dir, logsDir), 0o700); err != nil {
		return nil, fmt.Errorf("create the state directory: %w: set state_dir to one that this user can write to", err)
	}
	s := &spool{
		dir: dir, limit: limit, lock: flock.New(filepath.Join(dir, "lock")),
		onDisk: map[string]int64{}, inMemory: map[string][]byte{},
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the state directory: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another srdlq is using the state directory %s: stop it, or give this one its own state_dir", dir)
	}
	s.holder = s.readHolder()
	return s, nil
}

// readHolder returns the name under which this directory's agent holds leases. It lasts across restarts so that the
// agent does not wait for itself; if it cannot be saved, a restart only waits longer.
func (s *spool) readHolder() string {
	path := filepath.Join(s.dir, "holder")
	if name, err := os.ReadFile(path); err == nil && len(name) > 0 {
		return string(name)
	}
	host, _ := os.Hostname()
	name := host + "-" + strings.ToLower(rand.Text()[:8])
	_ = s.write(path, []byte(name))
	return name
}

// adoptLogs takes in the logs that an earlier run left for tasks still wanted, and removes every other leftover.
func (s *spool) adoptLogs(wanted func(taskID string) bool) error {
	partial, _ := filepath.Glob(filepath.Join(s.dir, "."+queueFile+"*"))
	files, err := os.ReadDir(filepath.Join(s.dir, logsDir))
	if err != nil {
		return fmt.Errorf("read the spool: %w", err)
	}
	for _, file := range files {
		if info, err := file.Info(); err == nil && wanted(file.Name()) {
			s.onDisk[file.Name()] = info.Size()
			s.diskBytes += info.Size()
		} else {
			partial = append(partial, s.logPath(file.Name()))
		}
	}
	for _, path := range partial {
		_ = os.Remove(path) // it takes room, and does no other harm
	}
	return nil
}

func (s *spool) close() error { return s.lock.Unlock() }

func (s *spool) logPath(taskID string) string { return filepath.Join(s.dir, logsDir, taskID) }

func (s *spool) write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// put keeps a task's log: on disk, or else in memory. The first log always fits, however large.
func (s *spool) put(taskID string, log []byte) error {
	size := int64(len(log))
	s.mu.Lock()
	fits := s.diskBytes+s.queueBytes+size <= s.limit
	if fits {
		s.diskBytes += size
	}
	s.mu.Unlock()
	written := fits && s.write(s.logPath(taskID), log) == nil

	s.mu.Lock()
	defer s.mu.Unlock()
	if written {
		s.onDisk[taskID] = size
		return nil
	}
	if fits {
		s.diskBytes -= size
	}
	if s.heldBytes >= memoryBytes {
		return errSpoolFull
	}
	s.inMemory[taskID] = log
	s.heldBytes += size
	return nil
}

// hasRoom reports whether put would take another log.
func (s *spool) hasRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heldBytes < memoryBytes
}

func (s *spool) has(taskID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, onDisk := s.onDisk[taskID]
	return onDisk || s.inMemory[taskID] != nil
}

// get returns a task's log. One that can no longer be read is forgotten, so that it is fetched again.
func (s *spool) get(taskID string) ([]byte, bool) {
	s.mu.Lock()
	log, held := s.inMemory[taskID]
	_, onDisk := s.onDisk[taskID]
	s.mu.Unlock()
	if held || !onDisk {
		return log, held
	}
	log, err := os.ReadFile(s.logPath(taskID))
	if err != nil {
		s.drop(taskID)
	}
	return log, err == nil
}

func (s *spool) drop(taskID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size, ok := s.onDisk[taskID]; ok {
		_ = os.Remove(s.logPath(taskID)) // the next start removes what this cannot
		s.diskBytes -= size
	}
	s.heldBytes -= int64(len(s.inMemory[taskID]))
	delete(s.onDisk, taskID)
	delete(s.inMemory, taskID)
}

func (s *spool) readQueue() ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, queueFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// writeQueue replaces the queue's file if it has changed. The outcome is in queueErr.
func (s *spool) writeQueue(data []byte) {
	sum := sha256.Sum256(data)
	if sum == s.queueSum && s.queueErr == nil {
		return
	}
	s.queueErr = s.write(filepath.Join(s.dir, queueFile), data)
	s.queueSum, s.queueBytes = sum, int64(len(data))
}

// usage returns the bytes on disk, and whether something that belongs there is not.
func (s *spool) usage() (bytes int64, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.diskBytes + s.queueBytes, len(s.inMemory) > 0 || s.queueErr != nil
}

// SpooledLogs returns the paths of the error logs in a state directory, which are all the row data that it holds.
// It takes no lock: an agent may delete any of them meanwhile.
func SpooledLogs(stateDir string) ([]string, error) {
	files, err := os.ReadDir(filepath.Join(stateDir, logsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = filepath.Join(stateDir, logsDir, file.Name())
	}
	return paths, err
}
