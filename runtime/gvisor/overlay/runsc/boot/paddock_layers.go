package boot

import (
	"errors"
	"os"
	"sync"

	"gvisor.dev/gvisor/pkg/sentry/control/controlapi"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
	"gvisor.dev/gvisor/pkg/state/statefile"
	"gvisor.dev/gvisor/pkg/urpc"
	"gvisor.dev/gvisor/runsc/boot/sentryapi"

	"paddock.dev/paddock/runtime/gvisor/layers"
)

var (
	// layersMu is held by each call that uses pgalloc.Layers.
	layersMu sync.Mutex
	// punching is held from a release to the end of its punch.
	punching sync.Mutex
)

// LayerCall is the argument of the calls below.
type LayerCall struct {
	urpc.FilePayload
	Name string
	// MergeBytes is how much of its earlier layers SaveLayers may write again.
	MergeBytes int64
}

// LayerReply is their reply.
type LayerReply struct {
	// Written is the name for the layer that SaveLayers has written, or "" if it needed none.
	Written string
	// Needed names the other layers of that snapshot, or after another call, those of the sandbox.
	Needed []string
	// MemoryBytes is the size of that snapshot's memory, in whichever layer.
	MemoryBytes uint64
}

// SaveLayers writes a snapshot to three files: the kernel's state, the index and a layer. The sandbox
// stops only for the first.
func (cm *containerManager) SaveLayers(call *LayerCall, reply *LayerReply) error {
	if len(call.Files) != 3 {
		return errors.New("a snapshot needs three files")
	}
	layersMu.Lock()
	defer layersMu.Unlock()
	capture, err := pgalloc.Layers.Begin(int(call.Files[2].Fd()), call.MergeBytes)
	if err != nil {
		return err
	}
	err = cm.Checkpoint(&controlapi.SaveOpts{
		FilePayload: urpc.FilePayload{Files: call.Files[:1]},
		Metadata:    statefile.CompressionLevelNone.ToMetadata(),
		Resume:      true,
	}, nil)
	if err == nil {
		reply.MemoryBytes, err = cm.l.k.MemoryFile().TotalUsage()
	}
	if err == nil {
		reply.Written, reply.Needed, err = capture.Finish(call.Files[1])
	}
	if err != nil {
		capture.Abort()
	}
	return err
}

// AdoptLayer is the control call for layers.Stack.Adopt.
func (*containerManager) AdoptLayer(call *LayerCall, reply *LayerReply) (err error) {
	var file *os.File
	if call.Name != "" {
		if file, err = keepFile(&call.FilePayload, 0); err != nil {
			return err
		}
	}
	layersMu.Lock()
	defer layersMu.Unlock()
	if err = pgalloc.Layers.Adopt(call.Name, file); err != nil {
		_ = file.Close()
	}
	reply.Needed = pgalloc.Layers.Names()
	return err
}

// TrimLayers frees the sandbox's own copies of what is in its layers, and closes the layers that it
// can do without. The call may name one that is damaged, which the sandbox survives unless it needs that part.
func (cm *containerManager) TrimLayers(call *LayerCall, reply *LayerReply) error {
	layersMu.Lock()
	defer layersMu.Unlock()
	worthPausing, err := pgalloc.Layers.Evacuate(call.Name)
	if worthPausing {
		punching.Lock()
		cm.l.k.ReleaseLayers()
		go func() {
			defer punching.Unlock()
			pgalloc.Layers.Punch()
		}()
	}
	reply.Needed = pgalloc.Layers.Names()
	return pgalloc.CheckLayerError(err)
}

// restoreLayers reads what addLayerFiles has passed.
func restoreLayers(o *sentryapi.RestoreOpts) (err error) {
	if len(o.LayerFiles) == 0 {
		return nil
	}
	files := map[string]*os.File{}
	for i, name := range o.LayerFiles {
		if files[name], err = keepFile(&o.FilePayload, 1+i); err != nil {
			return err
		}
	}
	defer files[layers.IndexFile].Close()
	stack, err := layers.Restore(files[layers.IndexFile], files)
	if err == nil {
		pgalloc.Layers = stack
	}
	return err
}

// keepFile returns a file of a call's that outlasts it.
func keepFile(payload *urpc.FilePayload, index int) (*os.File, error) {
	descriptor, err := payload.ReleaseFD(index)
	if err != nil {
		return nil, err
	}
	return descriptor.ReleaseToFile("layer"), nil
}
