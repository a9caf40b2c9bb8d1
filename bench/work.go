package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// prepareWork makes a repository of the Python standard library, and a directory of small files.
const prepareWork = `
cp -r /usr/lib/python3.* /tmp/origin && cd /tmp/origin && find . -name __pycache__ -prune -exec rm -r {} +
git init -q . && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm library && git gc -q
mkdir /tmp/small && cd /tmp/small && python3 -c 'for i in range(10000): open(str(i), "w").write(str(i) * 50)'`

// workloads are named scripts, for after prepareWork and with a Go toolchain in /opt.
var workloads = [][2]string{
	{"git clone from a local server", `$(git --exec-path)/git-daemon --export-all --reuseaddr --listen=127.0.0.1 --base-path=/tmp >/dev/null 2>&1 & trap "kill $!" EXIT
			until git clone -q git://127.0.0.1/origin $(mktemp -d) 2>/dev/null; do sleep 0.01; done`},
	{"Copying and reading 10,000 small files", `to=$(mktemp -d); cp -r /tmp/small $to; cat $to/small/* >/dev/null`},
	{"Compiling the Python standard library", `PYTHONPYCACHEPREFIX=$(mktemp -d) python3 -m compileall -qq /tmp/origin`},
	{"Building gofmt with an empty cache", `export HOME=$(mktemp -d); cd; CGO_ENABLED=0 /opt/go/bin/go build cmd/gofmt; ./gofmt </dev/null`},
}

// workSuite times what agents do in a sandbox, and the command line that they do it through. The
// baseline is the same program on the same image with no sandbox at all, or else kubectl.
func workSuite(ctx context.Context, b *bench) (err error) {
	runsc, err := newBare(ctx, b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runsc.close()) }()
	run := func(program string, args ...string) trial { return b.program(ctx, program, args...) }
	outside := func(script string) trial {
		return func() (time.Duration, error) {
			return timed(func() error {
				return command("unshare", "--mount", "sh", "-ec", `mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"; exec env -i PATH=/usr/bin:/usr/sbin chroot "$0" sh -ec "$1"`, runsc.rootfs, script)
			})
		}
	}
	if err := b.createWorkSandbox(ctx, "work", filepath.Join(runsc.rootfs, "opt", "go")); err != nil {
		return err
	}
	if _, err := outside(prepareWork)(); err != nil {
		return err
	}
	defer func() {
		_, rmErr := run("paddock", "rm", "work")()
		err = errors.Join(err, rmErr)
	}()

	rounds := max(b.rounds/7, 1)
	for _, work := range workloads {
		err = errors.Join(err, b.compare(work[0], rounds, b.inside(ctx, "work", work[1]), "no sandbox", outside(work[1])))
	}

	small, large := filepath.Join(runsc.rootfs, "tmp", "small"), filepath.Join(runsc.dir, "large")
	return errors.Join(err, os.WriteFile(large, make([]byte, 256*mebibyte), 0o600),
		b.compare("paddock exec of true", b.rounds, run("paddock", "exec", "work", "--", "true"), "kubectl", run("kubectl", "exec", "work", "--", "true")),
		b.compare("paddock cp of 10,000 small files", rounds, run("paddock", "cp", small, "work:/opt"), "kubectl", run("kubectl", "cp", small, "work:/srv")),
		b.compare("paddock cp of 256 MiB", rounds, run("paddock", "cp", large, "work:/opt"), "kubectl", run("kubectl", "cp", large, "work:/srv")),
	)
}

// program is a trial of a program in Bin, which has to succeed.
func (b *bench) program(ctx context.Context, name string, args ...string) trial {
	return func() (time.Duration, error) {
		return timed(func() error {
			if said, err := b.Command(ctx, name, args...).CombinedOutput(); err != nil {
				return fmt.Errorf("%s %q: %w: %s", name, args, err, said)
			}
			return nil
		})
	}
}

// inside is a trial of a script in a sandbox.
func (b *bench) inside(ctx context.Context, sandbox, script string) trial {
	return b.program(ctx, "paddock", "exec", sandbox, "--", "sh", "-ec", script)
}

// createWorkSandbox makes a sandbox that can run the workloads. The base image has no compiler, so
// it gets this machine's Go toolchain, by way of a copy at the path toolchain.
func (b *bench) createWorkSandbox(ctx context.Context, name, toolchain string, flags ...string) error {
	copyGo := func() (time.Duration, error) {
		return 0, command("sh", "-ec", `cp -RLT "$(go env GOROOT)" "$0"`, toolchain)
	}
	for _, step := range []trial{copyGo, b.program(ctx, "paddock", append([]string{"create", name}, flags...)...), b.program(ctx, "paddock", "cp", toolchain, name+":/opt"), b.inside(ctx, name, prepareWork)} {
		if _, err := step(); err != nil {
			return err
		}
	}
	return nil
}
