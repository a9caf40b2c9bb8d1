package image

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/moby/sys/user"
)

// User is who a container's processes run as.
type User struct {
	UID, GID uint32
	// Groups are the supplementary groups.
	Groups []uint32
}

// User looks up "", "name", "uid", "name:group" or "uid:gid" in the image's passwd and group files.
// The empty spec is the image's own user, or root if it has none. A number needs no entry. As in
// Docker, a spec that gives a group has no supplementary groups.
func (i *Image) User(spec string) (User, error) {
	spec = cmp.Or(spec, i.Config.User)
	u, err := i.lookUp(spec)
	if err != nil {
		return User{}, fmt.Errorf("looking up user %q in the image: %w", spec, err)
	}
	return u, nil
}

func (i *Image) lookUp(spec string) (User, error) {
	passwd, err := i.readFile("/etc/passwd")
	if err != nil {
		return User{}, err
	}
	group, err := i.readFile("/etc/group")
	if err != nil {
		return User{}, err
	}
	found, err := user.GetExecUser(spec, nil, bytes.NewReader(passwd), bytes.NewReader(group))
	if err != nil {
		return User{}, err
	}
	var ids []uint32
	for _, id := range append([]int{found.Uid, found.Gid}, found.Sgids...) {
		// Cut to 32 bits, a large ID could turn into root.
		if id < 0 || id > math.MaxInt32 {
			return User{}, user.ErrRange
		}
		ids = append(ids, uint32(id))
	}
	return User{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// readFile resolves links as the sandbox would, and reads a missing file as empty. An image never
// changes, so the path cannot be swapped once resolved.
func (i *Image) readFile(name string) ([]byte, error) {
	path, err := securejoin.SecureJoin(i.Rootfs, name)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(path)
	switch {
	case securejoin.IsNotExist(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxDocument:
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxDocument>>20)
	}
	return os.ReadFile(path)
}
