package harness

import (
	"encoding/base64"
	"fmt"
)

// Letters returns the rows of the view letters that meet an SQL condition, with each payload decoded.
// It fails until an agent has created the store.
func (c *Cluster) Letters(condition string) ([]Row, error) {
	rows, err := c.TryQuery("SELECT * FROM {store}.letters WHERE " + condition + " ORDER BY id")
	for _, row := range rows {
		if row["payload_encoding"] != "base64" {
			continue
		}
		payload, err := base64.StdEncoding.DecodeString(row["payload"])
		if err != nil {
			return nil, fmt.Errorf("letter %s: %w", row["id"], err)
		}
		row["payload"] = string(payload)
	}
	return rows, err
}

// AwaitWatched waits until an agent has stored a checkpoint of each of some jobs, from when on the promise holds.
func (c *Cluster) AwaitWatched(jobs ...*Job) {
	c.t.Helper()
	for _, j := range jobs {
		c.Eventually(func() error {
			rows, err := c.TryQuery(fmt.Sprintf("SELECT seq FROM {store}.job_windows WHERE job_name = '%s' LIMIT 1", j.Name))
			if err == nil && len(rows) == 0 {
				err = fmt.Errorf("job %s has no checkpoint", j.Name)
			}
			return err
		})
	}
}
