// Package archive copies a file or a directory tree through a tar stream, as cp would. It keeps
// modes, times and symbolic links, but not owners.
package archive

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// bufferSize makes few writes and reads of a stream that crosses into or out of a sandbox.
const bufferSize = 256 << 10

// unpolled spares four system calls for each file, with which os tries in vain to put it in its poller.
const unpolled = syscall.O_NONBLOCK

// Pack writes path to w as an archive with one top-level entry, named by its base name. Symbolic
// links are stored, not followed. Sockets, pipes and devices inside a directory are left out.
func Pack(w io.Writer, path string) error {
	abs, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	top := filepath.Base(abs)
	if top == string(filepath.Separator) {
		top = "."
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	tw, buffer := tar.NewWriter(buffered), make([]byte, bufferSize)
	err = filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			if file == path {
				return fmt.Errorf("%s is not a file, a directory or a symbolic link", path)
			}
			return nil
		}
		rel, err := filepath.Rel(path, file)
		if err != nil {
			return err
		}
		return add(tw, filepath.ToSlash(filepath.Join(top, rel)), file, entry, buffer)
	})
	if err != nil {
		return err
	}
	if err := tw.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func add(tw *tar.Writer, name, file string, entry fs.DirEntry, buffer []byte) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	if info.Mode()&fs.ModeSticky != 0 {
		header.Mode |= 0o1000
	}
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return tw.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(file); err != nil {
			return err
		}
		return tw.WriteHeader(header)
	}
	f, err := os.OpenFile(file, os.O_RDONLY|unpolled, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	// A file that grows meanwhile, such as a log, is copied as far as it had come.
	n, err := io.CopyBuffer(tw, io.LimitReader(f, header.Size), buffer)
	if err == nil && n < header.Size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("copying %s: %w", file, err)
	}
	return nil
}
