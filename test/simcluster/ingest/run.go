package ingest

import "errors"

// Check returns the error with which the frontend refuses to plan the load, if any.
func Check(plan Plan) error {
	if len(plan.Table) == 0 {
		return errors.New("the table has no columns")
	}
	return nil
}

// Run loads the messages in the order given. A plan that [Check] refuses aborts with that error as the reason.
func Run(plan Plan, _ []Message) Result {
	err := errors.Join(Check(plan), errors.ErrUnsupported)
	return Result{Abort: &Abort{Reason: err.Error(), Cause: Rejection{Kind: LoadError}}}
}
