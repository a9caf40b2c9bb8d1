package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/node/network"
)

// trialTimeout leaves room for a busy machine with a cold disk.
const trialTimeout = time.Minute

// Try tests the features that cannot be read from a file, each in temporary namespaces.
func Try(ctx context.Context, f Facts, runsc string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	try := func(check string, possible bool, trial func() error, success, fix string) Finding {
		if !possible || !f.Privileged() {
			return found(Skipped, "it depends on what has failed above").of(check)
		}
		if err := trial(); err != nil {
			return found(Failed, "%s", strings.Join(strings.Fields(err.Error()), " ")).fix("%s", fix).of(check)
		}
		return Outcome(check, success, nil)
	}
	overlay := try("overlayfs", true, tryOverlay, "the kernel has it", "run modprobe overlay")
	if overlay.Status == Failed { // Only sandboxes with volumes need it.
		overlay.Status = Warning
	}
	return []Finding{
		overlay,
		try("nftables", !slices.Contains(f.MissingPrograms, "nft"), func() error { return network.Try(ctx) },
			"a namespace took Paddock's rules and a veth link", "install the kernel's modules for nftables, NAT, connection tracking and veth"),
		try("gVisor", len(f.MissingHelpers) == 0, func() error { return tryGVisor(ctx, runsc) },
			"a sandbox started and ran a command", "check that no seccomp profile or security module denies ptrace, mounts or user namespaces"),
	}
}

func tryOverlay() error {
	fd, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("opening overlayfs, which sandboxes with volumes need: %w", err)
	}
	return unix.Close(fd)
}

// tryGVisor runs the host's own shell, since there may be no unpacked image yet.
func tryGVisor(ctx context.Context, runsc string) (err error) {
	dir, err := os.MkdirTemp("", "paddock-doctor-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cmd := exec.CommandContext(ctx, runsc, "--root="+dir, "--network=none", "--ignore-cgroups", "--host-settings=ignore", "do", "--cwd=/", "/bin/sh", "-c", "true")
	cmd.Env, cmd.WaitDelay = []string{"TMPDIR=" + dir}, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("runsc: %w %.500s", err, output)
	}
	return nil
}
