package snapshot

import (
	"context"
	"sync/atomic"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

// entry is one attempt to have a snapshot on this node. Every Pod that needs the snapshot shares it.
type entry struct {
	// object is the snapshot as it was first seen.
	object *paddock.SandboxSnapshot
	// attempt counts the entries that this one follows.
	attempt int
	// lastKnown is from the attempt before, or from the status.
	lastKnown Contents
	// parent is the context of every attempt, and cancel ends this one.
	parent context.Context
	cancel context.CancelCauseFunc

	// fetching is closed if the files have to come from elsewhere.
	fetching chan struct{}

	// written is closed when the files can be read, which is before they are durable, or when the
	// attempt has failed. The two fields below are set by then.
	written chan struct{}
	files   *files
	err     error

	// discarded is set if the capture failed after it was written, and its files were removed.
	discarded atomic.Bool

	// settled is closed when nothing more will be written.
	settled chan struct{}
}

func (e *entry) finish(f *files, err error) {
	if e.err = err; err == nil {
		e.files = f
	}
	close(e.written)
}

// await returns the files once they are written, if they are whole.
func (e *entry) await(ctx context.Context) (*files, error) {
	if err := await(ctx, e.written); err != nil {
		return nil, err
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.files, e.files.vouch()
}

// ready returns the files if they have been written, and otherwise nil.
func (e *entry) ready() *files {
	if !isClosed(e.written) {
		return nil
	}
	return e.files
}

// contents is what the snapshot needs, as far as that is known, even while its files are damaged.
func (e *entry) contents() Contents {
	if f := e.ready(); f != nil {
		return f.Contents
	}
	return e.lastKnown
}
