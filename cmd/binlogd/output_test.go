package main

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"
)

func TestAnInterruptEndsACommandWhosePipeHasStalled(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithTimeout(t.Context(), time.Millisecond)
	defer interrupt()
	unread, pipe := io.Pipe()
	defer func() { _ = unread.Close() }()
	err := untilPipeCloses(ctx, func() error {
		_, err := io.WriteString(pipe, "a line that nobody reads")
		return err
	})
	if !errors.Is(err, ctx.Err()) {
		t.Errorf("got %v, want the interruption", err)
	}
}
