package files

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"google.golang.org/protobuf/types/known/timestamppb"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/session"
)

// describer describes paths, naming owners as the account files did when it was made.
type describer struct {
	users, groups map[uint32]string
}

func newDescriber(accounts session.Accounts) describer {
	users, groups := accounts.Names()
	return describer{users, groups}
}

// describe returns a path's entry. A link has the type and mode of its target, if it has one.
func (d describer) describe(path string) (*filesystempb.EntryInfo, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	entry := &filesystempb.EntryInfo{
		Name:         text(filepath.Base(path)),
		Path:         text(path),
		Size:         info.Size(),
		Permissions:  permissions(info.Mode()),
		Owner:        text(cmp.Or(d.users[stat.Uid], strconv.Itoa(int(stat.Uid)))),
		Group:        text(cmp.Or(d.groups[stat.Gid], strconv.Itoa(int(stat.Gid)))),
		ModifiedTime: timestamppb.New(info.ModTime()),
		Metadata:     readMetadata(path),
		IsSymlink:    info.Mode()&fs.ModeSymlink != 0,
	}
	if entry.IsSymlink {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			target, _ = os.Readlink(path) // It leads nowhere, so say where it points.
		} else if targetInfo, err := os.Lstat(target); err == nil {
			info = targetInfo
		}
		entry.SymlinkTarget = new(text(target))
	}
	entry.Type, entry.Mode = fileType(info.Mode()), uint32(info.Mode().Perm())
	return entry, nil
}

// fileType counts pipes, sockets and devices as files, since SDKs hide entries of no type.
func fileType(mode fs.FileMode) filesystempb.FileType {
	switch {
	case mode.IsDir():
		return filesystempb.FileType_FILE_TYPE_DIRECTORY
	case mode&fs.ModeSymlink != 0:
		return filesystempb.FileType_FILE_TYPE_SYMLINK
	}
	return filesystempb.FileType_FILE_TYPE_FILE
}

var typeLetters = map[fs.FileMode]string{
	fs.ModeDir: "d", fs.ModeSymlink: "l", fs.ModeNamedPipe: "p", fs.ModeSocket: "s",
	fs.ModeDevice: "b", fs.ModeDevice | fs.ModeCharDevice: "c",
}

// permissions returns a type letter and nine permission letters.
func permissions(mode fs.FileMode) string {
	return cmp.Or(typeLetters[mode.Type()], "-") + mode.Perm().String()[1:]
}

// text makes a name fit for a protobuf string, so that one odd name cannot fail a whole reply.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
