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
			return one(Unavailable, fmt.Sprintf("Database %s holds no store yet. The agent creates it, or:", s.store.Database()), "srdlq schema --execute")
		case errors.Is(s.storeErr, store.ErrIncompatible):
			return one(Failed, s.storeErr.Error())
		case s.storeErr != nil:
			return one(Failed, s.storeErr.Error(), "srdlq schema --grants")
		}
		return one(OK, fmt.Sprintf("Database %s holds a store that this release can use.", s.store.Database()))
	}}
}
