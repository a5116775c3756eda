package stacks

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPlanThatHangsGivesUpItsTurnAndThenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, began, hung := make(turns, 1), time.Now(), make(chan error)
		go func() {
			hung <- one.take(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		}()
		synctest.Wait()

		assert.NoError(t, one.take(t.Context(), func(context.Context) error { return nil }))
		assert.Equal(t, 5*time.Minute, time.Since(began))
		assert.ErrorIs(t, <-hung, errPlanTooLong)
		assert.Equal(t, time.Hour, time.Since(began))
		assert.Empty(t, one)
	})
}
