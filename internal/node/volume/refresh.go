package volume

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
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
