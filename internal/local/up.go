// Package local runs all of Paddock on one machine: a Kubernetes control plane, the server and a node.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/local/doctor"
	"paddock.dev/paddock/internal/local/supervisor"
	"paddock.dev/paddock/internal/node/network"
)

// Options configure Up.
type Options struct {
	DataDir string
	// Listen is the server's address. TLS is on the next port. Port 0 picks two free ones.
	Listen string
	// BehindTLSProxy lets Listen be an address beyond loopback.
	BehindTLSProxy bool
	// SandboxDomain ends the host names of sandboxes' ports. Empty means localhost.
	SandboxDomain string
	// PodCIDR and ServiceCIDR are chosen at a data directory's first start, unless they are set.
	PodCIDR     netip.Prefix
	ServiceCIDR netip.Prefix
	// Bucket is the URL of a bucket that snapshots are uploaded to. It may be empty.
	Bucket string
	// CheckpointInterval is the node's: a duration, or "off".
	CheckpointInterval string
	// LogFlags are passed on to the server and the node.
	LogFlags []string
	// Out takes progress, a line at a time.
	Out io.Writer
	// OnLoss is called when a Sandbox has lost state. Only its name and status are set.
	OnLoss func(*agentsv1.Sandbox)
}

// machine is one run of Paddock in a data directory.
type machine struct {
	settings
	addresses
	install            installation
	dir                *dataDir
	images             []string
	bucket             string
	out                *log.Logger
	domain             string
	checkpointInterval string
	logFlags           []string

	processes map[string]*supervisor.Process
	// failing is cancelled, with the cause, once a process is in a crash loop. That aborts only the startup.
	failing context.Context
	fail    context.CancelCauseFunc

	apiServerEnded chan struct{}

	client client.WithWatch
	rest   rest.Interface
	router *network.Router
}

// Up runs Paddock until ctx ends, then pauses every sandbox and stops. If forceCtx ends too, it
// stops waiting, and leaves the remaining sandboxes running.
func Up(ctx, forceCtx context.Context, opts Options) error {
	began := time.Now()
	m, err := prepare(opts)
	if err != nil {
		return err
	}
	defer m.dir.lock.Close()
	defer m.stopProcesses()

	m.out.Printf("Starting Paddock in %s", m.dir.path)
	if err := m.starting(ctx, m.startFoundation); err != nil {
		return err
	}
	defer m.followAPIServer()()
	defer supervisor.Go(forceCtx, func(ctx context.Context) { m.watchLosses(ctx, began, opts.OnLoss) })()

	// From here on sandboxes can run, and pausing them needs every component, so only forceCtx aborts the startup.
	stopRelay, err := m.startNetwork(forceCtx)
	if err == nil {
		defer stopRelay()
		err = m.starting(forceCtx, m.startWorkers)
	}
	if err == nil {
		err = m.resumeSandboxes(ctx, forceCtx)
	}
	if err == nil {
		err = m.prepareE2B(forceCtx)
	}
	if err != nil && forceCtx.Err() == nil {
		return errors.Join(err, m.tearDown(forceCtx))
	}

	if ctx.Err() == nil {
		m.out.Printf("Paddock is ready at http://%s, after %.1f s", m.server, time.Since(began).Seconds())
	}
	<-ctx.Done()
	m.out.Print("Stopping. Press Ctrl-C again to stop waiting and leave sandboxes running")
	m.pauseSandboxes(forceCtx)
	if err := m.tearDown(forceCtx); err != nil {
		return err
	}
	m.stopProcesses()
	m.out.Print("Paddock has stopped")
	return nil
}

// prepare checks everything that can be checked, and only then writes to the data directory.
func prepare(opts Options) (_ *machine, err error) {
	listen, err := opts.validate()
	if err != nil {
		return nil, err
	}
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	m := &machine{
		domain: opts.SandboxDomain, install: install, bucket: opts.Bucket, checkpointInterval: opts.CheckpointInterval, logFlags: opts.LogFlags,
		out: log.New(opts.Out, "", 0), processes: map[string]*supervisor.Process{},
	}
	m.apiServerEnded = make(chan struct{}, 1)
	m.failing, m.fail = context.WithCancelCause(context.Background())
	if err := doctor.Err(doctor.Judge(gather(install, opts.DataDir))); err != nil {
		return nil, err
	}

	if m.dir, err = lockDataDir(opts.DataDir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			m.dir.lock.Close()
		}
	}()
	if m.addresses, err = chooseAddresses(listen); err != nil {
		return nil, err
	}

	if m.settings, err = planSettings(m.dir.path, opts.ranges()); err != nil {
		return nil, err
	}

	if err := m.dir.prepare(); err != nil {
		return nil, fmt.Errorf("preparing the data directory: %w", err)
	}
	if err := m.completeSettings(); err != nil {
		return nil, err
	}
	if m.images, err = m.imageArchives(); err != nil {
		return nil, err
	}
	if err := m.writeCredentials(); err != nil {
		return nil, fmt.Errorf("writing credentials: %w", err)
	}
	return m, nil
}
