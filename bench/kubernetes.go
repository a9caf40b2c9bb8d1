package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

const (
	poolSize    = 60
	burstSize   = 40
	burstAtOnce = 20
)

// kubernetesResults are taken by the same code from Paddock and from the peer.
type kubernetesResults struct {
	Cold, Fill, Claim, Burst samples
}

// kubernetesSuite times what both Paddock and agent-sandbox do, through the Kubernetes API.
func kubernetesSuite(ctx context.Context, b *bench) error {
	ours, err := (&tenant{ctx: ctx, client: b.Client, image: paddockv1.BaseImage, runtime: new(paddockv1.RuntimeClassName)}).measure(b.rounds)
	if err != nil {
		return err
	}
	theirs, err := measurePeer(ctx, b.rounds)
	if err != nil {
		return fmt.Errorf("%s: %w", peer, err)
	}
	b.rows = append(b.rows,
		row{"Cold Sandbox to Ready", peer, ours.Cold, theirs.Cold},
		row{"Filling a pool of 60", peer, ours.Fill, theirs.Fill},
		row{"One claim to Ready, pool full", peer, ours.Claim, theirs.Claim},
		row{"Each of 40 claims, 20 at a time", peer, ours.Burst, theirs.Burst},
	)
	return nil
}

// tenant uses only what the Sandbox API promises, in a namespace of its own.
type tenant struct {
	ctx     context.Context
	client  client.WithWatch
	image   string
	runtime *string
}

var pool = client.ObjectKey{Namespace: "tenant", Name: "pool"}

func (t *tenant) measure(rounds int) (r kubernetesResults, err error) {
	template := &extv1.SandboxTemplate{Namespace: pool.Namespace, Name: pool.Name, Spec: extv1.SandboxTemplateSpec{SandboxBlueprint: t.blueprint()}}
	if err := errors.Join(t.client.Create(t.ctx, &corev1.Namespace{Name: pool.Namespace}), t.client.Create(t.ctx, template)); err != nil {
		return r, err
	}
	if _, err := paddock.New(t.client).CreatePool(t.ctx, pool, pool.Name, 0); err != nil {
		return r, err
	}
	if r.Cold, err = sample(rounds, t.cold); err != nil {
		return r, err
	}
	if err := t.empty(); err != nil {
		return r, err
	}
	if r.Claim, err = sample(rounds, t.claimAtRest); err != nil {
		return r, err
	}
	for range max(rounds/7, 1) {
		if err := t.empty(); err != nil {
			return r, err
		}
		took, err := timed(func() error { return t.resize(poolSize) })
		if err != nil {
			return r, err
		}
		time.Sleep(rest)
		claims, err := t.burst()
		if err != nil {
			return r, err
		}
		r.Fill, r.Burst = append(r.Fill, took), append(r.Burst, claims...)
	}
	return r, t.empty()
}

func (t *tenant) blueprint() agentsv1.SandboxBlueprint {
	return agentsv1.SandboxBlueprint{PodTemplate: agentsv1.PodTemplate{Spec: corev1.PodSpec{
		RuntimeClassName: t.runtime, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{Name: "main", Image: t.image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"sleep", "1000000"}}},
	}}}
}

func (t *tenant) cold() (time.Duration, error) {
	sb := &agentsv1.Sandbox{Namespace: pool.Namespace, GenerateName: "cold-", Spec: agentsv1.SandboxSpec{SandboxBlueprint: t.blueprint()}}
	return timed(func() error {
		return createAndWait(t, sb, func(sb *agentsv1.Sandbox) bool { return meta.IsStatusConditionTrue(sb.Status.Conditions, "Ready") })
	})
}

func (t *tenant) claim() (time.Duration, error) {
	return timed(func() error {
		return createAndWait(t, paddock.NewClaim(pool), func(c *extv1.SandboxClaim) bool {
			return meta.IsStatusConditionTrue(c.Status.Conditions, "Ready")
		})
	})
}

// claimAtRest claims from a pool that has refilled since the previous claim.
func (t *tenant) claimAtRest() (time.Duration, error) {
	time.Sleep(4 * settle)
	if err := t.resize(5); err != nil {
		return 0, err
	}
	time.Sleep(settle)
	return t.claim()
}

func (t *tenant) burst() (all samples, err error) {
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	group.SetLimit(burstAtOnce)
	for range burstSize {
		group.Go(func() error {
			took, err := t.claim()
			mu.Lock()
			defer mu.Unlock()
			all = append(all, took)
			return err
		})
	}
	err = group.Wait()
	return all, err
}

func createAndWait[T client.Object](t *tenant, object T, done func(T) bool) error {
	if err := t.client.Create(t.ctx, object); err != nil {
		return err
	}
	_, err := kube.Wait(t.ctx, t.client, object, func(latest T) (bool, error) { return done(latest), nil })
	return err
}

func (t *tenant) resize(size int32) error {
	scaled, err := paddock.New(t.client).ScalePool(t.ctx, pool, size)
	if err == nil {
		_, err = kube.Wait(t.ctx, t.client, scaled, func(p *extv1.SandboxWarmPool) (bool, error) {
			return p.Status.ReadyReplicas == size && p.Status.Replicas == size, nil
		})
	}
	return err
}

// empty returns once the namespace has no Pod. It does not wait for the garbage collector.
func (t *tenant) empty() error {
	err := t.resize(0)
	for err == nil {
		for _, kind := range []client.Object{&extv1.SandboxClaim{}, &agentsv1.Sandbox{}, &corev1.Pod{}} {
			err = errors.Join(err, t.client.DeleteAllOf(t.ctx, kind, client.InNamespace(pool.Namespace)))
		}
		time.Sleep(time.Second)
		var left corev1.PodList
		if err = errors.Join(err, t.client.List(t.ctx, &left, client.InNamespace(pool.Namespace), client.Limit(1))); len(left.Items) == 0 {
			break
		}
	}
	return err
}
