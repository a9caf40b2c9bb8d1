package gvisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/node/runtime"
)

const (
	// newLayerFile holds a layer until the kernel has said its name.
	newLayerFile = "layer.partial"
	fileListFile = "files.img"
)

// layeredFiles are what a kernel with layers writes, in the order that it takes them. The last is its own state.
var layeredFiles = []string{"layers.img", newLayerFile, fileListFile, "checkpoint.img"}

// layersDir has a link to each layer that a sandbox's kernel has open.
func layersDir(dir string) string { return filepath.Join(dir, "layers") }

type layerCall struct {
	Name       string
	MergeBytes int64
	FilesOnly  bool
}

// layerReply comes from a kernel, which is not trusted.
type layerReply struct {
	Written     string
	Needed      []string
	MemoryBytes int64
}

func (s *sandbox) saveLayers(ctx context.Context, to runtime.Checkpoint, fds []int) error {
	s.layers.Lock()
	defer s.layers.Unlock()
	var reply layerReply
	if err := s.ask(ctx, "SaveLayers", layerCall{MergeBytes: to.MergeBytes, FilesOnly: to.FilesOnly}, &reply, fds...); err != nil {
		return err
	}
	s.savedMemory.Store(max(reply.MemoryBytes, 0))
	if err := linkLayers(layersDir(s.dir), to.Dir, reply.Needed, true); err != nil {
		return err
	}
	partial := filepath.Join(to.Dir, newLayerFile)
	switch {
	case reply.Written == "":
		return os.Remove(partial)
	case !layer.IsName(reply.Written):
		return fmt.Errorf("its kernel named a layer %q", reply.Written)
	}
	return errors.Join(layer.Seal(partial), os.Rename(partial, filepath.Join(to.Dir, reply.Written)))
}

func linkLayers(from, to string, names []string, verify bool) error {
	for _, name := range names {
		if !layer.IsName(name) {
			return fmt.Errorf("%q does not name a layer", name)
		}
		if verify {
			if err := layer.Verify(filepath.Join(from, name)); err != nil {
				return err
			}
		}
		if err := os.Link(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	return nil
}

// takeLayers links the layers of a checkpoint that the sandbox in dir lacks, and returns their names.
func takeLayers(from runtime.Checkpoint, dir string) ([]string, error) {
	names, err := layer.List(from.Dir)
	if len(names) == 0 {
		return nil, err
	}
	had, listErr := layer.List(layersDir(dir))
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(had, name) })
	if err := errors.Join(err, listErr, os.MkdirAll(layersDir(dir), 0o700)); err != nil {
		return nil, err
	}
	return names, linkLayers(from.Dir, layersDir(dir), names, !from.FilesOnly)
}

func (s *sandbox) Share(ctx context.Context, saved runtime.Checkpoint) error {
	if s.format < formatLayered {
		return nil
	}
	s.layers.Lock()
	defer s.layers.Unlock()
	added, err := takeLayers(saved, s.dir)
	if err != nil {
		return err
	}
	if len(added) == 0 {
		return s.changeLayers(ctx, "AdoptLayer", "")
	}
	// The others came from the sandbox, so this is the one that its save wrote.
	file, err := os.Open(filepath.Join(layersDir(s.dir), added[0]))
	if err != nil {
		return err
	}
	defer file.Close()
	return s.changeLayers(ctx, "AdoptLayer", added[0], int(file.Fd()))
}

func (s *sandbox) Trim(ctx context.Context) error {
	if !s.layers.TryLock() { // A save may never end, and one that does is followed by a trim.
		return nil
	}
	defer s.layers.Unlock()
	names, err := layer.List(layersDir(s.dir))
	if len(names) == 0 {
		return err
	}
	for _, name := range names {
		if errors.Is(layer.Verify(filepath.Join(layersDir(s.dir), name)), layer.ErrDamaged) {
			err = errors.Join(err, s.changeLayers(ctx, "TrimLayers", name))
		}
	}
	return errors.Join(err, s.changeLayers(ctx, "TrimLayers", ""))
}

func (s *sandbox) LayerBytes() int64 {
	own, err := s.Footprint()
	if err != nil || s.format < formatLayered {
		return 0
	}
	paths, _ := layer.List(layersDir(s.dir))
	for i, name := range paths {
		paths[i] = filepath.Join(layersDir(s.dir), name)
	}
	return own.MemoryBytes + own.DiskBytes + allocated(paths)
}

// changeLayers makes a call, and removes the links that the kernel no longer needs. It needs s.layers.
func (s *sandbox) changeLayers(ctx context.Context, method, name string, fds ...int) error {
	var reply layerReply
	if err := s.ask(ctx, method, layerCall{Name: name}, &reply, fds...); err != nil {
		return err
	}
	names, err := layer.List(layersDir(s.dir))
	for _, name := range names {
		if !slices.Contains(reply.Needed, name) {
			err = errors.Join(err, os.Remove(filepath.Join(layersDir(s.dir), name)))
		}
	}
	return err
}

// damageIn returns the damage that made the kernel of the sandbox in dir fail with a message, or nil.
// The other users of the layer are spared, since the node now reads it.
func damageIn(dir, message string) error {
	name := layer.FindName(message)
	if name == "" {
		return nil
	}
	return errors.Join(fmt.Errorf("layer %s %w", name, layer.ErrDamaged), layer.Suspect(filepath.Join(layersDir(dir), name)))
}
