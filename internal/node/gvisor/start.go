package gvisor

import (
	"bufio"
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
)

// Start boots a sandbox, and returns once the agent of each container is listening. If checkpoint
// is not empty, the sandbox is restored from that directory; its pages go on loading afterwards.
// It fails with ErrStalled if it makes no progress. The caller calls Sandbox.Limit once a restore
// has no page left to load, and Remove whatever the outcome.
func (h *Host) Start(ctx context.Context, spec *Spec, checkpoint string) (*Sandbox, error) {
	if err := os.MkdirAll(stateDir(spec.ID), 0o700); err != nil {
		return nil, err
	}
	if checkpoint != "" {
		defer liftLimitsOnceRead(spec.ID, spec.Limits)()
	}
	ctx, stop := whileProgressing(ctx, spec.ID)
	defer stop()
	for i := range spec.Containers {
		if err := h.startContainer(ctx, spec, i, checkpoint); err != nil {
			return nil, err
		}
	}
	if limits := spec.Limits; checkpoint == "" {
		if err := limits.set(spec.ID, limits.cgroupBytes(h.Format(spec.Build), 0), limits.cpuQuota()); err != nil {
			return nil, err
		}
	}
	forbidSwap(spec.ID)
	h.Total.hold()
	return Attach(spec.ID)
}

func (h *Host) startContainer(ctx context.Context, spec *Spec, i int, checkpoint string) error {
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
	runsc := exec.CommandContext(ctx, filepath.Join(h.path(spec.Build), runscProgram), h.arguments(spec, i, bundle, checkpoint)...)
	runsc.Env = []string{} // The sandbox's kernel has no use for the daemon's environment.
	runsc.Stdout, runsc.Stderr = c.Log, stderr
	runsc.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = runsc.Run()
	_ = stderr.Close()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("runsc: %s", lastWords(messages, err))
	case checkpoint != "":
		return nil
	}
	return awaitAgent(ctx, messages)
}

func (h *Host) arguments(spec *Spec, i int, bundle, checkpoint string) []string {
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
	if checkpoint == "" {
		args = append(args, "run")
	} else {
		args = append(args, "restore", "--background", "--image-path="+checkpoint)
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

// lastWords returns what a failed runsc wrote. A half-started sandbox may hold the pipe open.
func lastWords(messages *os.File, exit error) string {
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
