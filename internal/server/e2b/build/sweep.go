package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template"
)

const (
	// silenceLimit is how long a running build may go unsaved before its server is taken for dead.
	silenceLimit = 30 * time.Second
	// startLimit is how long a build may wait for its uploads.
	startLimit = time.Hour
	// keepStatus is how long a build's status and log outlast its snapshot.
	keepStatus = time.Hour
)

// chore is the next thing to do about a build.
type chore int

const (
	nothing chore = iota
	abandon       // mark it as failed
	tidy          // delete its sandboxes
	free          // delete its snapshot, unless something starts from it
	forget        // delete its record
)

func nextChore(s state, now time.Time) chore {
	age := now.Sub(s.Updated)
	switch {
	case s.Phase == waiting && age > startLimit, s.Phase == building && age > silenceLimit:
		return abandon
	case s.underWay():
		return nothing
	case !s.Tidied:
		return tidy
	case !s.Freed:
		return free
	case age > keepStatus:
		return forget
	}
	return nothing
}

// sweep does the chores of every build in a namespace, or in all for "". Each is safe to repeat.
func (s *Service) sweep(ctx context.Context, namespace string) {
	records, err := listRecords(ctx, s.kube, client.InNamespace(namespace), client.HasLabels{IDLabel})
	report(ctx, err)
	// Read after the records, so that a build which was seen to be ready is seen with its tags.
	inUse := map[string]sets.Set[string]{}
	isNeeded := func(r *record) (_ bool, err error) {
		if inUse[r.namespace()] == nil {
			inUse[r.namespace()], err = s.snapshotsInUse(ctx, r.namespace())
		}
		return inUse[r.namespace()].Has(r.part().Name), err
	}
	for _, r := range records {
		report(ctx, s.settle(ctx, r, isNeeded))
	}
}

func (s *Service) settle(ctx context.Context, r *record, isNeeded func(*record) (bool, error)) error {
	for {
		var err error
		switch nextChore(r.state, time.Now()) {
		case nothing:
			return nil
		case abandon:
			r.Reason = &reason{Message: errServerStopped.Error()}
			if r.Phase == waiting {
				r.Reason.Message = fmt.Sprintf("the build was not started within %v", startLimit)
			}
			r.Phase = failed
		case tidy:
			r.Tidied, err = true, s.tidy(ctx, r)
		case free:
			if needed, err := isNeeded(r); needed || err != nil {
				return err
			}
			r.Freed, err = true, s.remove(ctx, &paddockv1.SandboxSnapshot{ObjectMeta: r.part()})
			if r.Phase == failed { // Otherwise templates that were built on this one may need it.
				err = errors.Join(err, s.remove(ctx, &corev1.Secret{ObjectMeta: r.part()}))
			}
		case forget:
			return s.kube.Delete(ctx, &r.meta)
		}
		if err == nil {
			err = r.save(ctx, s.kube, "")
		}
		if err != nil {
			return err
		}
	}
}

func (s *Service) tidy(ctx context.Context, r *record) error {
	if err := s.remove(ctx, &agentsv1.Sandbox{ObjectMeta: r.part()}); err != nil {
		return err
	}
	if busy, err := s.hasBuildUnderWay(ctx, r.namespace(), r.template()); busy || err != nil {
		return err
	}
	return s.remove(ctx, &agentsv1.Sandbox{Namespace: r.namespace(), Name: depotName(r.template())})
}

func (s *Service) hasBuildUnderWay(ctx context.Context, namespace, name string) (bool, error) {
	records, err := listRecords(ctx, s.kube, client.InNamespace(namespace), client.MatchingLabels{NameLabel: name})
	return slices.ContainsFunc(records, func(r *record) bool { return r.underWay() }), err
}

// snapshotsInUse counts sandboxes as well as tags: one may be starting, or may lose its Pod.
func (s *Service) snapshotsInUse(ctx context.Context, namespace string) (sets.Set[string], error) {
	var templates extv1.SandboxTemplateList
	var sandboxes agentsv1.SandboxList
	for _, list := range []client.ObjectList{&templates, &sandboxes} {
		if err := s.kube.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, fmt.Errorf("finding the snapshots in use: %w", err)
		}
	}
	names := sets.New[string]()
	for _, t := range templates.Items {
		names.Insert(template.Snapshot(&t))
	}
	for _, sb := range sandboxes.Items {
		names.Insert(sb.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation], paddockv1.PendingSnapshot(&sb))
	}
	return names, nil
}

func (s *Service) remove(ctx context.Context, obj client.Object) error {
	return client.IgnoreNotFound(s.kube.Delete(ctx, obj))
}
