package local

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A first start unpacks the base image. Later ones ask for little, since starting Paddock is
	// how one deletes the snapshots that filled the disk.
	firstStartMiB = 1024
	laterStartMiB = 256

	baseImageFile = "base-image.tar"
	runtimeDir    = "runtime"
)

// helpers are what libexec must hold.
var helpers = []string{
	etcd, apiServer, controllerManager, scheduler, kubeProxy, coreDNS, baseImageFile,
	runtimeDir + "/runsc", runtimeDir + "/gvisor-bin", runtimeDir + "/paddock-agent",
}

// hostPrograms are what PATH must hold, with the packages that have them.
var hostPrograms = []struct{ name, pkg string }{{"nft", "nftables"}, {"mkfs.ext4", "e2fsprogs"}}

// installation is the path of the paddock program, with links resolved. Its helpers lie beside it.
type installation string

func (i installation) libexec(name string) string {
	return filepath.Join(filepath.Dir(string(i)), "libexec", name)
}

// checkHost names everything that this machine lacks.
func checkHost(install installation) error {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New(`"paddock up" needs root, to make namespaces, cgroups and mounts`))
	}
	var missing []string
	for _, name := range helpers {
		if _, err := os.Stat(install.libexec(name)); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		problems = append(problems, fmt.Errorf(`%s lacks %s: run "make build"`, install.libexec(""), strings.Join(missing, ", ")))
	}
	for _, program := range hostPrograms {
		if _, err := exec.LookPath(program.name); err != nil {
			problems = append(problems, fmt.Errorf("%s is not on PATH: install %s", program.name, program.pkg))
		}
	}
	return errors.Join(problems...)
}

func checkDisk(dir *dataDir) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir.path, &stat); err != nil {
		return fmt.Errorf("measuring the free space in %s: %w", dir.path, err)
	}
	need := uint64(laterStartMiB)
	if dir.fresh {
		need = firstStartMiB
	}
	if free := stat.Bavail * uint64(stat.Bsize) >> 20; free < need {
		return fmt.Errorf("not enough disk space: %s has %d MiB free, and starting needs %d MiB", dir.path, free, need)
	}
	return nil
}

// whileReleasing repeats try for a moment while it fails with busy. A Paddock that was just killed
// takes that long to let go of its lock and ports.
func whileReleasing(busy error, try func() error) error {
	deadline := time.Now().Add(time.Second)
	for {
		if err := try(); !errors.Is(err, busy) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}
