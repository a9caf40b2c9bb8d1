package local

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

const (
	// resumeAnnotation asks the next start to resume a Sandbox. A shutdown sets it on those that it pauses.
	resumeAnnotation = "paddock.dev/resume-at-start"

	// parallelism is enough to keep a disk busy, and low enough that progress is steady.
	parallelism = 4

	pauseTimeout  = 10 * time.Minute
	resumeTimeout = 2 * time.Minute
	// settleTimeout is how long a shutdown waits for sandboxes that are starting.
	settleTimeout = 3 * time.Second
	// maxRounds ends a shutdown even if clients keep creating sandboxes.
	maxRounds = 5
)

// pauseSandboxes pauses every live sandbox, including those that appear meanwhile. It reports each
// failure as it happens. tearDown checks for what is still running.
func (m *machine) pauseSandboxes(ctx context.Context) {
	tried, rounds, settled := sets.New[types.UID](), 0, time.Now().Add(settleTimeout)
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		found, err := m.takeInventory(ctx)
		next := slices.DeleteFunc(found.live, func(sb *agentsv1.Sandbox) bool { return tried.Has(sb.UID) })
		if len(next) == 0 {
			return found.starting == 0 || time.Now().After(settled), err
		}
		for _, sb := range next {
			tried.Insert(sb.UID)
		}
		m.forEach(ctx, next, "pause", func(key client.ObjectKey) error {
			ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
			defer cancel()
			return paddock.New(m.client).Pause(ctx, key, func(sb *agentsv1.Sandbox) error {
				if !sb.Suspended() { // Otherwise its owner is pausing it, and it is to stay paused.
					metav1.SetMetaDataAnnotation(&sb.ObjectMeta, resumeAnnotation, "true")
				}
				return nil
			})
		})
		rounds++
		return rounds == maxRounds, nil
	})
	if err != nil && ctx.Err() == nil {
		m.out.Print(err)
	}
}

// resumeSandboxes resumes what the last shutdown paused. Once ctx ends it starts no more resumes,
// and the remaining sandboxes keep their annotation.
func (m *machine) resumeSandboxes(ctx, forceCtx context.Context) error {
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
	m.forEach(ctx, marked, "resume", func(key client.ObjectKey) error {
		ctx, cancel := context.WithTimeout(forceCtx, resumeTimeout)
		defer cancel()
		_, err := paddock.New(m.client).Resume(ctx, key, func(sb *agentsv1.Sandbox) error {
			delete(sb.Annotations, resumeAnnotation)
			return nil
		})
		return err
	})
	return nil
}

// forEach calls do for a few sandboxes at a time until ctx ends, and reports each outcome.
func (m *machine) forEach(ctx context.Context, sandboxes []*agentsv1.Sandbox, verb string, do func(client.ObjectKey) error) {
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
			if err := do(key); err != nil {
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
