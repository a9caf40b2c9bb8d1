package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

const (
	// resumeAnnotation marks the Sandboxes that a stop paused, and so the next start resumes.
	resumeAnnotation = "paddock.dev/resume-at-start"

	// parallelism is enough to keep a disk busy, and few enough that progress is steady.
	parallelism = 4

	pauseTimeout  = 10 * time.Minute
	resumeTimeout = 2 * time.Minute
	// settleTimeout is how long a stop waits for sandboxes that are starting.
	settleTimeout = 3 * time.Second
	// maxRounds ends a stop although clients go on making sandboxes.
	maxRounds = 5
)

// pauseSandboxes pauses every live sandbox, those too that appear meanwhile. It reports each failure
// as it happens. What that leaves running is for release to find.
func (m *machine) pauseSandboxes(ctx context.Context) {
	tried := map[types.UID]bool{}
	settled := time.Now().Add(settleTimeout)
	for round := 0; round < maxRounds && ctx.Err() == nil; {
		s, err := m.takeSurvey(ctx)
		if err != nil {
			m.out.Print(err)
			return
		}
		next := slices.DeleteFunc(s.live, func(sandbox *agentsv1.Sandbox) bool { return tried[sandbox.UID] })
		switch {
		case len(next) > 0:
			for _, sandbox := range next {
				tried[sandbox.UID] = true
			}
			m.forEach(ctx, next, "pause", func(sandbox *agentsv1.Sandbox) error { return m.pause(ctx, sandbox) })
			round++
		case s.starting > 0 && time.Now().Before(settled):
			time.Sleep(pollInterval)
		default:
			return
		}
	}
}

func (m *machine) pause(ctx context.Context, sandbox *agentsv1.Sandbox) error {
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	// One that is suspended already is in the middle of its owner's pause, and is to stay paused.
	if !suspended(sandbox) {
		if err := m.mark(ctx, sandbox, `"true"`); err != nil {
			return err
		}
	}
	return paddock.New(m.client).Pause(ctx, client.ObjectKeyFromObject(sandbox))
}

// resumeSandboxes resumes what the last stop paused. Once serving ends it begins no more, and those
// keep their mark.
func (m *machine) resumeSandboxes(serving, forceCtx context.Context) error {
	var sandboxes agentsv1.SandboxList
	if err := m.client.List(forceCtx, &sandboxes); err != nil {
		return fmt.Errorf("listing sandboxes: %w", err)
	}
	var marked []*agentsv1.Sandbox
	for i := range sandboxes.Items {
		if sandboxes.Items[i].Annotations[resumeAnnotation] != "" {
			marked = append(marked, &sandboxes.Items[i])
		}
	}
	m.forEach(serving, marked, "resume", func(sandbox *agentsv1.Sandbox) error { return m.resume(forceCtx, sandbox) })
	return nil
}

func (m *machine) resume(ctx context.Context, sandbox *agentsv1.Sandbox) error {
	attempt, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	_, err := paddock.New(m.client).Resume(attempt, client.ObjectKeyFromObject(sandbox))
	// Even after a failure: a mark that stayed would undo its owner's next pause.
	return errors.Join(err, client.IgnoreNotFound(m.mark(ctx, sandbox, "null")))
}

// mark sets the annotation to a JSON value.
func (m *machine) mark(ctx context.Context, sandbox *agentsv1.Sandbox, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, resumeAnnotation, value)
	return m.client.Patch(ctx, sandbox, client.RawPatch(types.MergePatchType, patch))
}

// forEach does something to a few sandboxes at a time until ctx ends, and reports each outcome.
func (m *machine) forEach(ctx context.Context, sandboxes []*agentsv1.Sandbox, verb string, do func(*agentsv1.Sandbox) error) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	var mu sync.Mutex
	done := 0
	for _, sandbox := range sandboxes {
		group.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			key := client.ObjectKeyFromObject(sandbox)
			outcome := fmt.Sprintf("%sd %s", verb, key)
			if err := do(sandbox); err != nil {
				outcome = fmt.Sprintf("could not %s %s: %v", verb, key, err)
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			m.out.Printf("[%d/%d] %s", done, len(sandboxes), outcome)
			return nil
		})
	}
	_ = group.Wait() // No function returns an error.
}
