package gvisor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// nameFiles are the keys of Spec.NameFiles, in the order of their mounts, which a restore must repeat.
var nameFiles = []string{"hostname", "hosts", "resolv.conf"}

// nameFilesOf tells which of the name files gVisor writes into a container's root filesystem, where
// root can edit them, and which have to be mounted. A container's own mount takes the place of either.
func (s *Spec) nameFilesOf(c *Container, format Format) (written, mounted []string) {
	covers := func(path string) bool {
		return slices.ContainsFunc(c.Mounts, func(m Mount) bool { return m.Destination == path })
	}
	names := slices.DeleteFunc(slices.Clone(nameFiles), func(name string) bool { return covers("/etc/" + name) })
	if format < formatGuarded || c.ReadOnlyRoot || covers("/etc") {
		return nil, names
	}
	return names, nil
}

func (s *Spec) nameFileSource(name string) string { return filepath.Join(s.Dir, "etc", name) }

// writeNameFiles makes the sources of the name files that a container mounts.
func (s *Spec) writeNameFiles(c *Container, format Format) error {
	_, mounted := s.nameFilesOf(c, format)
	for _, name := range mounted {
		path := s.nameFileSource(name)
		if text, err := os.ReadFile(path); err == nil && string(text) == s.NameFiles[name] {
			continue // An earlier container may be reading it.
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(s.NameFiles[name]), 0o644), os.Chmod(path, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
