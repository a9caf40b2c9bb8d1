package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/wait"

	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/local/doctor"
	paddocknode "paddock.dev/paddock/internal/node"
	"paddock.dev/paddock/internal/node/network"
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

// validate checks the options by themselves, and returns the server's address.
func (o Options) validate() (netip.AddrPort, error) {
	listen, err := parseListen(o.Listen, o.BehindTLSProxy)
	return listen, errors.Join(err, o.ranges().validate(), bucket.Check(o.Bucket))
}

func (o Options) ranges() ranges { return ranges{Pods: o.PodCIDR, Services: o.ServiceCIDR} }

// retryWhileBusy retries for a second while try fails with busy. A Paddock that was just killed
// takes that long to release its lock and ports.
func retryWhileBusy(busy error, try func() error) error {
	isBusy := func(err error) bool { return errors.Is(err, busy) }
	return kube.Retry(context.Background(), wait.Backoff{Duration: pollInterval, Steps: 25}, isBusy, func(context.Context) error { return try() })
}

// Diagnose makes the checks that Up would make with these options, and some slower ones. It changes nothing.
func Diagnose(ctx context.Context, opts Options) ([]doctor.Finding, error) {
	listen, err := opts.validate()
	if err != nil {
		return nil, err
	}
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	facts := gather(install, opts.DataDir)
	findings := append(doctor.Judge(facts), doctor.Try(ctx, facts, install.libexec(runtimeDir+"/runsc"))...)

	dir, err := openDataDir(opts.DataDir)
	switch {
	case errors.Is(err, errInUse): // Its ports and addresses are then rightly taken.
		return append(findings, doctor.Outcome("data directory", `"paddock up" is running in `+opts.DataDir, nil)), nil
	case errors.Is(err, fs.ErrNotExist):
		dir = &dataDir{}
		if dir.path, err = filepath.Abs(opts.DataDir); err == nil {
			err = paddocknode.CheckDataDir(dir.path)
		}
	case err == nil:
		dir.lock.Close()
	}
	findings = append(findings, doctor.Outcome("data directory", opts.DataDir, err))
	if err == nil {
		findings = append(findings, diagnoseRanges(dir, opts.ranges()))
	}
	ports, err := chooseAddresses(listen)
	return append(findings, doctor.Outcome("ports", fmt.Sprintf("%s and %s are free", ports.listen, ports.serverTLS), err)), ctx.Err()
}

func diagnoseRanges(dir *dataDir, asked ranges) doctor.Finding {
	s, err := planSettings(dir.path, asked)
	if err == nil {
		err = network.CheckAddresses((&machine{settings: s, dir: dir}).networkConfig())
	}
	return doctor.Outcome("addresses", fmt.Sprintf("%s for Pods and %s for Services are clear of the host's routes", s.Pods, s.Services), err)
}

func gather(install installation, dataDir string) doctor.Facts {
	need := uint64(firstStartMiB)
	if _, err := os.Stat(filepath.Join(dataDir, formatFile)); err == nil {
		need = laterStartMiB
	}
	return doctor.Gather(install.libexec(""), helpers, dataDir, need)
}
