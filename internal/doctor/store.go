package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/srdlq/srdlq/store"
)

func storeCheck() check {
	return check{name: "store", run: func(_ context.Context, s *scope) []Finding {
		switch {
		case errors.Is(s.storeErr, store.ErrNoSchema):
			return []Finding{found(Unavailable, fmt.Sprintf("Database %s holds no store yet. The agent creates it, or:", s.store.Database()), "srdlq schema --execute")}
		case s.storeErr != nil:
			return []Finding{found(Failed, s.storeErr.Error(), "srdlq schema --grants")}
		}
		return []Finding{found(OK, fmt.Sprintf("Database %s holds a store that this release can use.", s.store.Database()))}
	}}
}
