// Package copyin carries out a build's COPY step inside the sandbox that is being built.
package copyin

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/session"
)

// Step is a COPY instruction.
type Step struct {
	// Source is the path or glob, relative to the build's context, that the archive was made from.
	Source string
	// Dest is absolute. With a slash at its end it is a directory.
	Dest string
	// Owner is USER or USER:GROUP, by name or number. It gets all that the step makes.
	Owner string
	// Mode is octal, and replaces the archive's modes unless it is empty.
	Mode string
}

type copier struct {
	Step
	uid, gid int
	// intoDir is whether a single file goes inside Dest instead of becoming it.
	intoDir bool
	// links are the symbolic links that the archive has made so far, by inode.
	links map[uint64]bool
}

// Run extracts a tar archive, which may be gzipped, whose names are relative to the build's context.
func Run(archive io.Reader, step Step) error {
	owner, err := user.GetExecUserPath(step.Owner, nil, "/etc/passwd", "/etc/group")
	if err != nil {
		return fmt.Errorf("owner %q: %w", step.Owner, err)
	}
	info, err := os.Stat(step.Dest)
	c := copier{Step: step, uid: owner.Uid, gid: owner.Gid, links: map[uint64]bool{}}
	c.intoDir = strings.HasSuffix(step.Dest, "/") || err == nil && info.IsDir()

	buffered := bufio.NewReaderSize(archive, 256<<10)
	archive = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if archive, err = gzip.NewReader(buffered); err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
	}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		if err := c.extract(header, entries); err != nil {
			return fmt.Errorf("copying %q: %w", header.Name, err)
		}
	}
}

// target says where an entry goes. A directory gives its contents, and what a glob matches keeps
// its path below the glob's fixed beginning.
func (c copier) target(name string, isDir bool) (string, error) {
	base, name := path.Clean(c.Source), path.Clean(name)
	literal := strings.HasPrefix(name+"/", base+"/")
	if wildcard := strings.IndexAny(base, "*?[{("); wildcard >= 0 && !literal {
		base = path.Dir(base[:wildcard])
	}
	below, err := filepath.Rel(base, name)
	if below == "." && !isDir && c.intoDir {
		below = path.Base(name)
	}
	if err != nil || !filepath.IsLocal(below) {
		return "", fmt.Errorf("it is not part of %q", c.Source)
	}
	target := path.Join(c.Dest, below)
	return target, c.checkLinks(target)
}

// checkLinks refuses a target that one of the archive's own links would lead out of Dest. The
// image's links, such as /bin, are followed wherever they lead.
func (c copier) checkLinks(target string) error {
	dest := path.Clean(c.Dest)
	for dir := target; dir != dest && len(c.links) > 0; {
		dir = path.Dir(dir)
		if info, err := os.Lstat(dir); err == nil && c.links[inode(info)] && info.Mode()&fs.ModeSymlink != 0 && (dir == dest || !leadsInto(dir, dest)) {
			return fmt.Errorf("the link %s would lead it out of %s", dir, dest)
		}
	}
	return nil
}

func leadsInto(link, dir string) bool {
	link, linkErr := filepath.EvalSymlinks(link)
	dir, dirErr := filepath.EvalSymlinks(dir)
	below, err := filepath.Rel(dir, link)
	return errors.Join(linkErr, dirErr, err) == nil && filepath.IsLocal(below)
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (c copier) extract(header *tar.Header, content io.Reader) error {
	target, err := c.target(header.Name, header.Typeflag == tar.TypeDir)
	if err != nil {
		return err
	}
	if err := files.MkdirAll(files.Whole, session.User{Credential: &syscall.Credential{Uid: uint32(c.uid), Gid: uint32(c.gid)}}, path.Dir(target)); err != nil {
		return err
	}
	switch info, err := os.Stat(target); {
	case err == nil && info.IsDir() && header.Typeflag == tar.TypeDir:
		return nil // Such as /usr, which must keep its owner.
	case err == nil && info.IsDir() && header.Typeflag != tar.TypeSymlink:
		return fmt.Errorf("%s is a directory", target)
	}
	// A link is replaced, not written through.
	if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := c.create(target, header, content); err != nil {
		return err
	}
	if err := os.Lchown(target, c.uid, c.gid); err != nil {
		return err
	}
	// A hard link can be to a symbolic one, which the calls below would follow.
	if made, err := os.Lstat(target); err != nil || made.Mode()&fs.ModeSymlink != 0 {
		return err
	}
	mode := uint64(header.Mode) & 0o7777
	if c.Mode != "" {
		if mode, err = strconv.ParseUint(c.Mode, 8, 12); err != nil {
			return fmt.Errorf("mode %q is not octal", c.Mode)
		}
	}
	return errors.Join(syscall.Chmod(target, uint32(mode)), os.Chtimes(target, header.ModTime, header.ModTime))
}

func (c copier) create(target string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return os.Mkdir(target, 0o700)
	case tar.TypeSymlink:
		if err := os.Symlink(header.Linkname, target); err != nil {
			return err
		}
		link, err := os.Lstat(target)
		if err == nil {
			c.links[inode(link)] = true
		}
		return err
	case tar.TypeLink:
		first, err := c.target(header.Linkname, false)
		if err != nil {
			return err
		}
		return os.Link(first, target)
	case tar.TypeReg:
		f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	}
	return errors.New("only files, directories and links can be copied")
}
