package alert

import (
	"context"
	"fmt"
	"time"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
)

func openLetters() rule {
	return rule{
		name: "open_letters", title: "Open letters are piling up",
		defaults: settings{Severity: config.Warning, For: time.Hour, Threshold: 10_000},
		find: func(_ context.Context, s *scope) (found []finding, _ error) {
			for _, j := range s.jobs {
				job := jobName{j.Database, j.Name}
				if j.OpenLetters != nil && *j.OpenLetters >= s.settings(job).Threshold {
					found = append(found, finding{
						job: job, summary: fmt.Sprintf("%s letters are open.", display.Count(*j.OpenLetters)),
						next: next("See them:", job, "list", "--status open"),
					})
				}
			}
			return found, nil
		},
	}
}
