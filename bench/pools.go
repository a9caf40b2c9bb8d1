package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/sandbox/provision"
)

const poolSize = 60

var pool = key("pool")

// poolSuite times a warm pool through the Kubernetes API.
func poolSuite(ctx context.Context, b *bench) (err error) {
	if _, err := provision.TemplateFromImage(ctx, b.Client, pool, "", nil); err != nil {
		return err
	}
	if _, err := provision.CreatePool(ctx, b.Client, pool, pool.Name, 0); err != nil {
		return err
	}
	p := &pools{ctx, b.Client}
	defer func() { err = errors.Join(err, p.empty()) }()

	fill := func() (time.Duration, error) {
		if err := p.empty(); err != nil {
			return 0, err
		}
		return timed(func() error { return p.resize(poolSize) })
	}
	one := func() (time.Duration, error) {
		if err := p.resize(poolSize); err != nil {
			return 0, err
		}
		time.Sleep(settle)
		return p.claim()
	}
	burst := func() (time.Duration, error) {
		if err := errors.Join(p.empty(), p.resize(poolSize)); err != nil {
			return 0, err
		}
		return p.burst(40, 20)
	}
	return errors.Join(
		b.compare("Filling a pool of 60", 3, fill, "", nil),
		b.compare("One claim, pool full", b.rounds, one, "", nil),
		b.compare("40 claims, 20 at a time: the median claim", 3, burst, "", nil),
	)
}

type pools struct {
	ctx    context.Context
	client client.WithWatch
}

func (p *pools) resize(size int32) error {
	scaled, err := provision.ScalePool(p.ctx, p.client, pool, size)
	if err == nil {
		_, err = provision.WaitFull(p.ctx, p.client, scaled, nil)
	}
	return err
}

// empty returns once the pool's members and every claimed sandbox are gone.
func (p *pools) empty() error {
	err := errors.Join(p.resize(0), p.client.DeleteAllOf(p.ctx, &extv1.SandboxClaim{}, client.InNamespace(pool.Namespace)))
	for err == nil {
		var left corev1.PodList
		if err = p.client.List(p.ctx, &left, client.InNamespace(pool.Namespace), client.Limit(1)); len(left.Items) == 0 {
			break
		}
		time.Sleep(settle)
	}
	time.Sleep(settle)
	return err
}

func (p *pools) claim() (time.Duration, error) {
	return timed(func() error {
		_, err := provision.Claim(p.ctx, p.client, provision.NewClaim(pool))
		return err
	})
}

func (p *pools) burst(claims, atOnce int) (time.Duration, error) {
	var (
		group errgroup.Group
		mu    sync.Mutex
		all   samples
	)
	group.SetLimit(atOnce)
	for range claims {
		group.Go(func() error {
			took, err := p.claim()
			mu.Lock()
			defer mu.Unlock()
			all = append(all, took)
			return err
		})
	}
	err := group.Wait()
	return all.percentile(50), err
}
