package boot

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/sentry/control/controlapi"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
	"gvisor.dev/gvisor/pkg/state/statefile"
	"gvisor.dev/gvisor/pkg/urpc"
	"gvisor.dev/gvisor/runsc/boot/sentryapi"

	"paddock.dev/paddock/runtime/gvisor/filetree"
	"paddock.dev/paddock/runtime/gvisor/layers"
)

var (
	// layersMu is held by each call that uses pgalloc.Layers.
	layersMu sync.Mutex
	// punching is held from a release to the end of its punch.
	punching sync.Mutex
	// unadopted is true from the start of a capture until one is adopted.
	unadopted atomic.Bool
)

// LayerCall is the argument of the calls below.
type LayerCall struct {
	urpc.FilePayload
	Name string
	// Options are for SaveLayers.
	layers.Options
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

// SaveLayers writes a snapshot to four files: the index, a layer, the list of files and the kernel's
// state. With FilesOnly there is no fourth. The sandbox stops only for the last two.
func (cm *containerManager) SaveLayers(call *LayerCall, reply *LayerReply) error {
	if n := len(call.Files); call.FilesOnly && n != 3 || !call.FilesOnly && n != 4 {
		return fmt.Errorf("that snapshot cannot have %d files", n)
	}
	layersMu.Lock()
	defer layersMu.Unlock()
	capture, err := pgalloc.Layers.Begin(int(call.Files[1].Fd()), call.Options)
	if err != nil {
		return err
	}
	unadopted.Store(true)
	files, err := cm.freeze(call)
	if err == nil && !call.FilesOnly {
		reply.MemoryBytes, err = cm.l.k.MemoryFile().TotalUsage()
	}
	if err == nil {
		err = files.Write(call.Files[2])
	}
	if err == nil {
		reply.Written, reply.Needed, err = capture.Finish(call.Files[0])
	}
	if err != nil {
		capture.Abort()
	}
	return err
}

// freeze is the part of a capture for which the sandbox stops.
func (cm *containerManager) freeze(call *LayerCall) (files filetree.Filesystems, err error) {
	k := cm.l.k
	k.Pause()
	defer k.Unpause()
	if call.FilesOnly {
		err = k.FreezeFiles()
	} else {
		err = cm.Checkpoint(&controlapi.SaveOpts{
			FilePayload: urpc.FilePayload{Files: call.Files[3:]},
			Metadata:    statefile.CompressionLevelNone.ToMetadata(),
			Resume:      true,
		}, nil)
	}
	if err != nil {
		return nil, err
	}
	k.ResetActivity()
	return k.ListFiles(), nil
}

// HasChanged reports whether the workload has done anything since its restore, or since the last
// capture that was adopted.
func (cm *containerManager) HasChanged(_ *struct{}, changed *bool) error {
	*changed = unadopted.Load() || cm.l.k.HasActivity()
	return nil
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
	unadopted.Store(err != nil)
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
