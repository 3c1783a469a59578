package node

import (
	"context"
	"io"
)

// progressWriter advances a progress bar, and fails once ctx is canceled, which lets Ctrl-C abort the operation.
type progressWriter struct {
	ctx context.Context
	bar io.Writer
}

func (w progressWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	_, _ = w.bar.Write(p) // exceeding the bar's maximum is not an error
	return len(p), nil
}
