package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/test/soak/model"
)

// violation is a broken promise, which no waiting can mend.
type violation struct{ error }

// blamed is an error that concerns one sandbox.
type blamed struct {
	name string
	err  error
}

func (b *blamed) Error() string { return b.name + ": " + b.err.Error() }
func (b *blamed) Unwrap() error { return b.err }

func blame(name string, err error) error {
	if other, ok := errors.AsType[*blamed](err); err == nil || ok && other.name == name {
		return err
	}
	return &blamed{name, err}
}

func violated(name string, err error) error {
	if err == nil {
		return nil
	}
	return blame(name, &violation{err})
}

// records is what has happened to every client's sandboxes.
type records struct {
	mu sync.Mutex
	// history has the faults under "".
	history map[string][]string
	gone    map[string]bool
	owners  model.Owners
}

func newRecords() *records {
	return &records{history: map[string][]string{}, gone: map[string]bool{}, owners: model.Owners{}}
}

func clock() string { return time.Now().Format("2006-01-02 15:04:05.000") }

func (r *records) note(name, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history[name] = append(r.history[name], clock()+" "+fmt.Sprintf(format, args...))
}

func (r *records) claimed(sandbox, claim string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return violated(sandbox, r.owners.Saw(sandbox, claim))
}

func (r *records) deleted(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gone[name] = true
}

// story returns a sandbox's history, with the faults of its time.
func (r *records) story(name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := slices.Clone(r.history[name])
	for _, fault := range r.history[""] {
		if len(lines) == 0 || fault > lines[0] {
			lines = append(lines, fault)
		}
	}
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(a[:len(clock())], b[:len(clock())]) })
	return strings.Join(lines, "\n")
}

// explain adds the history and the object of the sandbox that an error concerns.
func (r *run) explain(err error) error {
	culprit, ok := errors.AsType[*blamed](err)
	if !ok {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	object, findErr := kube.Find[agentsv1.Sandbox](ctx, r.server, namespace, culprit.name)
	var text []byte
	if object != nil {
		text, findErr = yaml.Marshal(map[string]any{"annotations": object.Annotations, "operatingMode": object.Spec.OperatingMode, "status": object.Status})
	}
	return errors.Join(fmt.Errorf("%w\n%s\n%s", err, r.records.story(culprit.name), text), findErr)
}

// watch keeps checking what no one client can see, until ctx ends.
func (r *run) watch(ctx context.Context) error {
	const interval, looksPerAudit = 250 * time.Millisecond, 16
	for looks := 1; sleep(ctx, interval); looks++ {
		r.host.notePods()
		if err := r.host.checkCopies(); err != nil {
			return err
		}
		if looks%looksPerAudit == 0 {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			err := r.audit(brief)
			cancel()
			if _, found := errors.AsType[*violation](err); found { // Any other comes from a fault.
				return err
			}
		}
	}
	return nil
}

// audit checks that no deleted sandbox is back, and that no two claims have had the same one.
func (r *run) audit(ctx context.Context) error {
	r.records.mu.Lock()
	gone := maps.Clone(r.records.gone)
	r.records.mu.Unlock()
	var sandboxes agentsv1.SandboxList
	var claims extv1.SandboxClaimList
	err := errors.Join(r.server.List(ctx, &sandboxes, client.InNamespace(namespace)), r.server.List(ctx, &claims, client.InNamespace(namespace)))
	for _, sb := range sandboxes.Items {
		if gone[sb.Name] {
			return violated(sb.Name, model.ErrResurrected)
		}
	}
	for _, claim := range claims.Items {
		if given := claim.Status.SandboxStatus.Name; given != "" {
			err = errors.Join(err, r.records.claimed(given, claim.Name))
		}
	}
	return err
}
