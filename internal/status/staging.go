package status

import (
	"context"

	"github.com/srdlq/srdlq/internal/config"
	"github.com/srdlq/srdlq/internal/display"
	"github.com/srdlq/srdlq/internal/staging"
	"github.com/srdlq/srdlq/store"
)

// AddBacklogs sets Staging in the newest job of each name that settings lists.
func (o *Overview) AddBacklogs(ctx context.Context, st *store.Store, settings config.Staging) {
	for _, staged := range settings.Jobs {
		var newest *Job
		for i := range o.Jobs {
			if j := &o.Jobs[i]; j.FullName() == staged.Job.String() && (newest == nil || j.ID > newest.ID) {
				newest = j
			}
		}
		if newest == nil || o.StoreErr != nil {
			continue
		}
		backlog, err := staging.ReadBacklog(ctx, st, staged)
		if err != nil {
			o.Unlisted = append(o.Unlisted, err)
			continue
		}
		if newest.Staging = &backlog; backlog.Stuck != nil {
			newest.Next = append(newest.Next, StuckSteps(backlog.Stuck)...)
		}
	}
}

// StuckSteps says how to get promotion past a batch that may or may not have been loaded.
func StuckSteps(stuck *staging.StuckError) []Step {
	resolve := "srdlq staging promote --batch " + display.ShellWord(stuck.Batch) + " --assume "
	return []Step{
		{
			Text: "Promotion has stopped: StarRocks no longer knows whether batch " + stuck.Batch + " was loaded. " +
				"It was loaded whole or not at all, so see whether " + stuck.Target + " has these rows:",
			Commands: []string{stuck.Rows + ";"},
		},
		{Text: "Then say which:", Commands: []string{resolve + "loaded --execute", resolve + "not-loaded --execute"}},
	}
}
