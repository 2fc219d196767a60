package collector

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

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
