// Package space shares out a node's disk, which under "paddock up" is also etcd's.
//
// What the node writes for tenants stops at a reserve. What sandboxes write goes to sparse files
// whose limits add up to more than any disk, so a Guard watches those.
package space

import (
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	// Reserve is what is kept free for etcd and for the node's own records.
	Reserve = 256 << 20

	reservedInodes = 4096
	// checkEvery is how much a Reader passes between two looks at the disk.
	checkEvery = 1 << 20
)

// Free returns what can still be written in dir. A disk that is out of inodes has nothing free.
func Free(dir string) (int64, error) {
	disk, err := fsutil.Statfs(dir)
	if err != nil {
		return 0, err
	}
	if disk.Files > 0 && disk.Ffree < reservedInodes { // Some filesystems do not count them.
		return 0, nil
	}
	return disk.Available(), nil
}

// Check fails with ENOSPC unless need bytes can be written in dir and leave the Reserve.
func Check(dir string, need int64) error {
	free, err := Free(dir)
	if err != nil {
		return err
	}
	return fits(free, need)
}

func fits(free, need int64) error {
	if need <= free-Reserve {
		return nil
	}
	full := fmt.Errorf("%w: the node's disk has %s free and keeps %s in reserve", unix.ENOSPC, mebibytes(free), mebibytes(Reserve))
	if need == 0 {
		return full
	}
	return fmt.Errorf("%w, and this needs %s", full, mebibytes(need))
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", (bytes+1<<19)>>20) }

// Reader returns r for a caller that writes what it reads into dir. It fails at the Reserve.
func Reader(dir string, r io.Reader) io.Reader { return &reader{dir: dir, r: r} }

type reader struct {
	dir    string
	r      io.Reader
	credit int // what may pass before the next look
}

func (r *reader) Read(b []byte) (int, error) {
	if r.credit <= 0 {
		if err := Check(r.dir, 0); err != nil {
			return 0, err
		}
		r.credit = checkEvery
	}
	n, err := r.r.Read(b)
	r.credit -= n
	return n, err
}
