package client

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// Edit changes a Sandbox in the same write that asks for an operation, so that neither happens without
// the other. It sees the operatingMode from before the operation, and an error refuses that. After a
// conflict it is called again, with the newer Sandbox.
type Edit func(*agentsv1.Sandbox) error

// When returns edit if wanted is true, and otherwise an Edit that changes nothing.
func When(wanted bool, edit Edit) Edit {
	if wanted {
		return edit
	}
	return func(*agentsv1.Sandbox) error { return nil }
}

// conflictBackoff goes on for about ten seconds, since a sandbox that is starting changes often.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: time.Millisecond, Factor: 1.3, Jitter: 1}

// Get returns a Sandbox.
func (c *Client) Get(ctx context.Context, key client.ObjectKey) (*agentsv1.Sandbox, error) {
	sb := &agentsv1.Sandbox{}
	return sb, c.read(ctx, key, sb)
}

func (c *Client) get(ctx context.Context, key client.ObjectKey) (*agentsv1.Sandbox, error) {
	sb := &agentsv1.Sandbox{}
	return sb, c.kube.Get(ctx, key, sb)
}

// Update stores what edit changes in sb, and returns the result. If sb is out of date, edit is
// applied to the current Sandbox instead. sb itself is left as it is.
func (c *Client) Update(ctx context.Context, sb *agentsv1.Sandbox, edit Edit) (*agentsv1.Sandbox, error) {
	if next, err := patch(ctx, c.kube, sb, edit); !lostRace(err) {
		return next, err
	}
	return c.update(ctx, client.ObjectKeyFromObject(sb), func(current *agentsv1.Sandbox) error {
		if current.UID != sb.UID {
			return beingDeleted(sb)
		}
		return edit(current)
	})
}

// update reads a Sandbox, and writes what edit changes, if anything. It returns the result.
func (c *Client) update(ctx context.Context, key client.ObjectKey, edit Edit) (*agentsv1.Sandbox, error) {
	return c.updateWhen(ctx, key, func(*agentsv1.Sandbox) (bool, error) { return true, nil }, edit)
}

// updateWhen is update, once the Sandbox passes a test.
func (c *Client) updateWhen(ctx context.Context, key client.ObjectKey, ready func(*agentsv1.Sandbox) (bool, error), edit Edit) (sb *agentsv1.Sandbox, _ error) {
	err := kube.Retry(ctx, conflictBackoff, lostRace, func(ctx context.Context) (err error) {
		if sb, err = c.get(ctx, key); err != nil {
			return err
		}
		if sb, err = c.await(ctx, sb, ready); err != nil {
			return err
		}
		sb, err = patch(ctx, c.kube, sb, edit)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sb, nil
}

// patch writes what edit changes in a copy of obj, if anything, and returns the copy. It fails with a
// conflict if obj is out of date.
func patch[T client.Object](ctx context.Context, w client.Writer, obj T, edit func(T) error) (T, error) {
	next := obj.DeepCopyObject().(T)
	if err := edit(next); err != nil || equality.Semantic.DeepEqual(obj, next) {
		return next, err
	}
	return next, w.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{}))
}

// lostRace tells the API server's conflict from a refusal of this package's, which has a cause and
// would only be repeated.
func lostRace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsConflict(status) && len(ptr.Deref(status.ErrStatus.Details, metav1.StatusDetails{}).Causes) == 0
}

// await is kube.Wait, but also ends when a deletion begins. A finalizer can keep the object for
// long after that, and no controller acts on it any more.
func (c *Client) await(ctx context.Context, sb *agentsv1.Sandbox, done func(*agentsv1.Sandbox) (bool, error)) (*agentsv1.Sandbox, error) {
	sb, err := kube.Wait(ctx, c.kube, sb, func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.DeletionTimestamp != nil {
			return false, beingDeleted(sb)
		}
		return done(sb)
	})
	if err != nil {
		return nil, err
	}
	return sb, nil
}

// Progress is told what a sandbox is waiting for, such as an image pull, whenever that changes.
type Progress func(message string)

// WaitReady returns the Sandbox once it is Ready, or fails as soon as something stands in the way.
// progress may be nil.
func (c *Client) WaitReady(ctx context.Context, key client.ObjectKey, progress Progress) (*agentsv1.Sandbox, error) {
	sb, err := c.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return c.awaitReady(ctx, "start", sb, progress)
}

func (c *Client) awaitReady(ctx context.Context, action string, sb *agentsv1.Sandbox, progress Progress) (*agentsv1.Sandbox, error) {
	var told string
	return c.await(ctx, sb, func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.Is(agentsv1.SandboxConditionReady) {
			return true, nil
		}
		if err := obstacle(action, sb); err != nil {
			return false, err
		}
		if ready := sb.Condition(agentsv1.SandboxConditionReady); progress != nil && ready != nil && ready.Message != told {
			told = ready.Message
			progress(told)
		}
		return false, nil
	})
}
