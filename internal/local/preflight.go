package local

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"paddock.dev/paddock/internal/bucket"
)

const (
	// A first start unpacks the base image. Later ones ask for little, since starting Paddock is
	// how one deletes the snapshots that filled the disk.
	firstStartMiB = 1024
	laterStartMiB = 128

	baseImageFile = "base-image.tar"
	runtimeDir    = "runtime"
)

// helpers are what libexec must hold.
var helpers = []string{
	etcd, apiServer, controllerManager, scheduler, kubeProxy, coreDNS, baseImageFile,
	runtimeDir + "/runsc", runtimeDir + "/gvisor-bin", runtimeDir + "/paddock-agent",
}

// installation is the path of the paddock program, with links resolved. Its helpers lie beside it.
type installation string

func (i installation) libexec(name string) string {
	return filepath.Join(filepath.Dir(string(i)), "libexec", name)
}

func findInstallation() (installation, error) {
	executable, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("finding this program: %w", err)
	}
	return installation(executable), nil
}

// validate checks the options by themselves, and returns the front door's address.
func (o Options) validate() (netip.AddrPort, error) {
	listen, err := parseListen(o.Listen, o.BehindTLSProxy)
	return listen, errors.Join(err, o.ranges().validate(), bucket.Check(o.Bucket))
}

func (o Options) ranges() ranges { return ranges{Pods: o.PodCIDR, Services: o.ServiceCIDR} }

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
