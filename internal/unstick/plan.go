package unstick

import (
	"context"
	"errors"
)

// Plan reads the job and its topic, and changes nothing.
func (u Unsticker) Plan(context.Context, Options) (Plan, error) { return Plan{}, errors.ErrUnsupported }
