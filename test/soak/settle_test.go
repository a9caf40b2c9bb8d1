package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/test/soak/model"
)

// What is here only looks. Paddock has to finish by itself whatever a fault has interrupted.

const poll = 400 * time.Millisecond

// settle waits for a sandbox to come to rest, and checks its object, its contents and the host.
func (u *user) settle(ctx context.Context, sb *sandbox) error {
	err := eventually(ctx, poll, func(ctx context.Context) error {
		phase, err := u.phase(ctx, sb)
		if err != nil {
			return err
		}
		u.records.note(sb.name, "is %s", phase)
		if err := violated(sb.name, sb.SawPhase(phase)); err != nil {
			return err
		}
		if phase == model.Running {
			u.requests++
			contents, err := u.server.ask(ctx, http.MethodGet, sb.name, u.requests)
			if err != nil {
				return err
			}
			return u.saw(sb, contents)
		}
		return sb.SawKernels(len(u.host.kernels()[sb.name]))
	})
	if err == nil && sb.Is(model.Gone) {
		u.sandboxes = slices.DeleteFunc(u.sandboxes, func(other *sandbox) bool { return other == sb })
		u.records.deleted(sb.name)
	}
	return blame(sb.name, err)
}

func (u *user) saw(sb *sandbox, contents model.Contents) error {
	u.records.note(sb.name, "answers request %d with %v", u.requests, contents)
	return violated(sb.name, sb.SawContents(contents))
}

// phase fails while the sandbox is between two.
func (u *user) phase(ctx context.Context, sb *sandbox) (model.Phase, error) {
	object, err := kube.Find[agentsv1.Sandbox](ctx, u.server, namespace, sb.name)
	if err != nil || object == nil {
		return model.Gone, err
	}
	if sb.claim != "" {
		if owner, err := kube.Find[extv1.SandboxClaim](ctx, u.server, namespace, sb.claim); err != nil || owner == nil {
			return "", errors.Join(errors.New("it should go with its claim"), err)
		}
	}
	pending, ready := paddockv1.PendingSnapshot(object) != "", object.Condition(agentsv1.SandboxConditionReady)
	switch phase := object.Phase(); {
	case object.Is(agentsv1.SandboxConditionStateLost), object.Is(agentsv1.SandboxConditionFinished) && !pending:
		return "", violated(sb.name, errors.New("it has lost its memory"))
	case paddockv1.MovingTo(object) != "":
	case phase == agentsv1.SandboxPaused, phase == agentsv1.SandboxFailed && pending && ready.Reason == agentsv1.SandboxReasonRestoreFailed:
		return model.Paused, nil
	case phase == agentsv1.SandboxRunning && !pending:
		return model.Running, nil
	}
	return "", errors.New("it has not come to rest")
}

// awaitClaim returns the sandbox of a claim whose answer was lost, or "" if there is no such claim.
func (u *user) awaitClaim(ctx context.Context, name string) (given string, err error) {
	err = eventually(ctx, poll, func(ctx context.Context) error {
		object, err := kube.Find[extv1.SandboxClaim](ctx, u.server, namespace, name)
		if err != nil || object == nil {
			return err
		}
		if ready, _ := object.Outcome(); !ready {
			return fmt.Errorf("the claim is not Ready: %+v", object.Status)
		}
		given = object.Status.SandboxStatus.Name
		return nil
	})
	return given, blame(name, err)
}

// awaitSnapshot keeps a snapshot that was asked for, if it has been taken.
func (u *user) awaitSnapshot(ctx context.Context, name string, outcome model.Outcome, state model.State) error {
	return eventually(ctx, poll, func(ctx context.Context) error {
		object, err := kube.Find[paddockv1.SandboxSnapshot](ctx, u.server, namespace, name)
		switch {
		case err != nil:
			return err
		case outcome == model.Refused && object != nil, outcome == model.Acknowledged && (object == nil || !object.Captured()):
			return violated(name, fmt.Errorf("the snapshot was %s, and is %+v", outcome, object))
		case object == nil:
			return nil
		case object.Failed():
			return u.server.Delete(ctx, object)
		case !object.Captured():
			return fmt.Errorf("%s has not been taken", name)
		}
		u.saved = &snapshot{name, state}
		return nil
	})
}

// awaitFork returns the children that a fork has left, once it is over.
func (u *user) awaitFork(ctx context.Context, source string, outcome model.Outcome, count int) (children []string, err error) {
	err = eventually(ctx, poll, func(ctx context.Context) error {
		var snapshots paddockv1.SandboxSnapshotList
		if err := u.server.List(ctx, &snapshots, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, snap := range snapshots.Items {
			if snap.Spec.SandboxName == source && snap.Spec.Fork != nil && snap.Status.Fork == nil {
				return fmt.Errorf("fork %s is not over", snap.Name)
			}
		}
		var all agentsv1.SandboxList
		if err := u.server.List(ctx, &all, client.InNamespace(namespace)); err != nil {
			return err
		}
		children = nil
		for _, object := range all.Items {
			known := slices.ContainsFunc(u.sandboxes, func(sb *sandbox) bool { return sb.name == object.Name })
			if object.Annotations[paddockv1.ForkedFromAnnotation] == source && !known {
				children = append(children, object.Name)
			}
		}
		return violated(source, model.CheckFork(outcome, count, len(children)))
	})
	return children, blame(source, err)
}
