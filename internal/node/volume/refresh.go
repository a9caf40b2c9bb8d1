package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/podenv"
)

const (
	retryInterval  = 10 * time.Second
	requestTimeout = 30 * time.Second
)

// follow subscribes to what a projection is made of, and starts the tasks that first fetch it.
func (s *Set) follow(ctx context.Context, p *corev1.ProjectedVolumeSource, start func(task func() error)) {
	pod := s.pod.Load()
	for _, source := range p.Sources {
		if ref, ok := referenceOf(source, pod.Namespace); ok && s.objects[ref.objectKey] == nil {
			w := s.m.watches.acquire(ctx, ref.objectKey, s.changed)
			s.objects[ref.objectKey] = w
			start(func() error { return w.wait(ctx) })
		}
		if spec := source.ServiceAccountToken; spec != nil {
			t := &token{}
			s.tokens[spec] = t
			start(func() error { return s.m.renew(ctx, t, pod, spec) })
		}
	}
}

// refresh keeps the files current until Close. A volume that cannot be updated keeps what it has.
func (s *Set) refresh() {
	for due := s.nextRenewal(); ; {
		timer := s.m.clock.NewTimer(due.Sub(s.m.clock.Now()))
		select {
		case <-s.changed:
		case <-timer.C():
		case <-s.background.Done():
		}
		timer.Stop()
		err := s.renewTokens()
		if s.background.Err() != nil {
			return
		}
		due = s.nextRenewal()
		if err = errors.Join(err, s.writeFiles()); err != nil {
			log.FromContext(s.background).Error(err, "Refreshing volumes", "pod", client.ObjectKeyFromObject(s.pod.Load()))
			due = s.m.clock.Now().Add(retryInterval)
		}
	}
}

func (s *Set) nextRenewal() time.Time {
	due := s.m.clock.Now().Add(maxTokenAge)
	for _, t := range s.tokens {
		if t.renewAt.Before(due) {
			due = t.renewAt
		}
	}
	return due
}

func (s *Set) renewTokens() (err error) {
	ctx, cancel := context.WithTimeout(s.background, requestTimeout)
	defer cancel()
	for spec, t := range s.tokens {
		if !t.renewAt.After(s.m.clock.Now()) {
			err = errors.Join(err, s.m.renew(ctx, t, s.pod.Load(), spec))
		}
	}
	return err
}

func (s *Set) writeFiles() (errs error) {
	in := inputs{pod: s.pod.Load(), allocatable: s.m.allocatable, objects: map[objectKey]contents{}, tokens: s.tokens}
	for key, w := range s.objects {
		in.objects[key] = w.contents()
	}
	room := maxProjectedBytes
	for name, p := range s.projections {
		files, err := in.render(p)
		if room -= files.size(); room < 0 {
			return errors.Join(errs, inVolume(name, errTooMuchProjected))
		}
		if err == nil {
			err = syncDir(filepath.Join(s.dir, name), filepath.Join(s.dir, stagingFile), files, fsGroup(in.pod))
		}
		errs = errors.Join(errs, inVolume(name, err))
	}
	return errs
}

const maxTokenAge = 24 * time.Hour

type token struct {
	value   string
	renewAt time.Time
}

// renew replaces t with a token that is valid only while the Pod exists.
func (m *Manager) renew(ctx context.Context, t *token, pod *corev1.Pod, spec *corev1.ServiceAccountTokenProjection) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: spec.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if spec.Audience != "" {
		request.Spec.Audiences = []string{spec.Audience}
	}
	account := cmp.Or(pod.Spec.ServiceAccountName, "default")
	// Admission looks the Pod up in a cache, which may lack it or hold an earlier one of that name.
	early := func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	}
	answer, err := podenv.OnceAllowed(ctx, early, func() (*authenticationv1.TokenRequest, error) {
		return m.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	})
	if err != nil {
		return fmt.Errorf("requesting a token for ServiceAccount %q: %w", account, err)
	}
	// The lifetime granted is used, not the expiry, so that the two clocks need not agree.
	lifetime := time.Duration(*answer.Spec.ExpirationSeconds) * time.Second
	*t = token{value: answer.Status.Token, renewAt: m.clock.Now().Add(min(lifetime/5*4, maxTokenAge))}
	return nil
}
