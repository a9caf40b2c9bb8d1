package gvisor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock.dev/paddock/internal/node/runtime"
)

// Start implements runtime.Runtime.
func (h *Host) Start(ctx context.Context, spec *runtime.Spec, from *runtime.Checkpoint) (runtime.Sandbox, error) {
	id, limits := spec.ID, spec.Limits
	if err := os.MkdirAll(stateDir(id), 0o700); err != nil {
		return nil, err
	}
	if from != nil {
		if _, err := takeLayers(*from, spec.Dir); err != nil {
			return nil, err
		}
	}
	if hasMemory(from) {
		defer liftLimitsOnceRead(id, limits)()
	}
	ctx, stop := watchProgress(ctx, func() uint64 { return bytesMoved(id) })
	defer stop()
	for i := range spec.Containers {
		if err := h.startContainer(ctx, sandboxSpec{spec}, i, from); err != nil {
			return nil, cmp.Or(outOfMemory(id, limits), damageIn(spec.Dir, err.Error()), err)
		}
	}
	if !hasMemory(from) {
		if err := setLimits(id, limits, cgroupBytes(limits, h.Format(spec.Build), 0), cpuQuota(limits)); err != nil {
			return nil, err
		}
	}
	forbidSwap(id)
	h.Total.apply()
	return h.Attach(id, spec.Dir, spec.Build, limits)
}

func hasMemory(from *runtime.Checkpoint) bool { return from != nil && !from.FilesOnly }

func (h *Host) startContainer(ctx context.Context, spec sandboxSpec, i int, from *runtime.Checkpoint) error {
	c := &spec.Containers[i]
	bundle := filepath.Join(bundlesDir(spec.Dir), strconv.Itoa(i))
	if err := os.MkdirAll(bundle, 0o700); err != nil {
		return err
	}
	rootfs := c.Rootfs
	if spec.addsMountPoints(c) {
		var err error
		if rootfs, err = mountPrivateRoot(c.Rootfs, bundle); err != nil {
			return err
		}
		defer unmountPrivateRoot(bundle)
	}
	format := h.Format(spec.Build)
	if err := spec.writeNameFiles(c, format); err != nil {
		return err
	}
	config, err := json.Marshal(spec.oci(i, rootfs, h.path(spec.Build), format))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600); err != nil {
		return err
	}

	// The first container's stderr belongs to runsc until it exits, and then to the agent, which
	// writes one line there when it listens.
	messages, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer messages.Close()
	runsc := exec.CommandContext(ctx, filepath.Join(h.path(spec.Build), runscProgram), h.arguments(spec, i, bundle, from)...)
	runsc.Env = []string{} // The sandbox's kernel has no use for the daemon's environment.
	runsc.Stdout, runsc.Stderr = c.Log, stderr
	runsc.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = runsc.Run()
	_ = stderr.Close()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("runsc: %s", stderrTail(messages, err))
	case hasMemory(from):
		return nil
	}
	return awaitAgent(ctx, messages)
}

func (h *Host) arguments(spec sandboxSpec, i int, bundle string, from *runtime.Checkpoint) []string {
	args := []string{
		"--root=" + stateDir(spec.ID),
		fmt.Sprintf("--overlay2=root:dir=%s,size=%d", bundle, spec.Containers[i].DiskBytes),
		fmt.Sprintf("--gofer-network-namespace=/proc/%d/fd/%d", os.Getpid(), h.noNetwork.Fd()),
		"--allow-live-tcp-migration=false",
		"--allow-suid",                     // no_new_privs decides, as under runc.
		"--signal-unkillable-policy=linux", // Or `kill -9 1` would end the agent.
		"--host-settings=ignore",
		"--panic-log=" + panicLog(spec.ID),
	}
	switch {
	case hasMemory(from):
		args = append(args, "restore", "--background", "--image-path="+from.Dir)
	case from != nil && i == 0:
		args = append(args, "run", "--fs-restore-image-path="+from.Dir)
	default:
		args = append(args, "run")
	}
	if i == 0 {
		args = append(args, "--pid-file="+pidFile(spec.ID))
	}
	return append(args, "--detach", "--bundle="+bundle, spec.containerID(i))
}

func awaitAgent(ctx context.Context, messages *os.File) error {
	defer context.AfterFunc(ctx, func() { _ = messages.SetReadDeadline(time.Now()) })()
	var said []string
	for lines := bufio.NewScanner(io.LimitReader(messages, maxMessageBytes)); lines.Scan(); {
		if lines.Text() == "ready" {
			return nil
		}
		said = append(said, lines.Text())
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.New(strings.TrimSpace("the sandbox ended as it started. " + strings.Join(said, " ")))
}

const maxMessageBytes = 2048

// stderrTail returns what a failed runsc wrote. A half-started sandbox may hold the pipe open.
func stderrTail(messages *os.File, exit error) string {
	_ = messages.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	said, _ := io.ReadAll(io.LimitReader(messages, maxMessageBytes))
	if len(said) == 0 {
		return exit.Error()
	}
	return strings.Join(strings.Fields(string(said)), " ")
}

func bundlesDir(dir string) string { return filepath.Join(dir, "bundles") }
func panicLog(id string) string    { return filepath.Join(stateDir(id), "panic") }
func pidFile(id string) string     { return filepath.Join(stateDir(id), "pid") }
