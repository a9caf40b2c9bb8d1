package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock.dev/paddock/internal/local/doctor"
	paddocknode "paddock.dev/paddock/internal/node"
	"paddock.dev/paddock/internal/node/network"
)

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
	return append(findings, doctor.Outcome("ports", fmt.Sprintf("%s and %s are free", ports.listen, ports.frontDoorTLS), err)), ctx.Err()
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
