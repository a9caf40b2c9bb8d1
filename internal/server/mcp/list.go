package mcp

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

const (
	defaultPage = 50
	maxPage     = 200
)

type listInput struct {
	Limit  int    `json:"limit,omitempty" jsonschema:"The most to return, up to 200. Default 50"`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous call"`
}

type page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty" jsonschema:"Present if there may be more: pass it as cursor"`
}

type snapshotView struct {
	snapshotRef
	State     paddockv1.SnapshotPhase `json:"state" jsonschema:"Sandboxes can start from one that is Ready"`
	Reason    string                  `json:"reason,omitempty" jsonschema:"Why it failed"`
	Source    string                  `json:"source" jsonschema:"The sandbox that it was taken of"`
	CreatedAt string                  `json:"created_at"`
}

func (t tools) list(ctx context.Context, namespace string, in listInput) (page[sandboxView], error) {
	return readPage(ctx, t.kube, namespace, paddock.NotInternal, in, func(list *agentsv1.SandboxList) (views []sandboxView) {
		for _, sb := range list.Items {
			views = append(views, viewOf(&sb))
		}
		return views
	})
}

func (t tools) listSnapshots(ctx context.Context, namespace string, in listInput) (page[snapshotView], error) {
	return readPage(ctx, t.kube, namespace, "", in, func(list *paddockv1.SandboxSnapshotList) (views []snapshotView) {
		for _, snap := range list.Items {
			if offered(&snap) {
				s, reason := snap.Phase()
				views = append(views, snapshotView{snapshotRef{snap.Name}, s, reason, snap.Spec.SandboxName, snap.CreationTimestamp.UTC().Format(time.RFC3339)})
			}
		}
		return views
	})
}

// readPage returns the first of the API server's pages in which show finds something, or its last.
func readPage[T, L any, P interface {
	*L
	client.ObjectList
}](ctx context.Context, c client.Reader, namespace, selector string, in listInput, show func(P) []T) (page[T], error) {
	out := page[T]{Items: []T{}, NextCursor: in.Cursor}
	limit, err := within("limit", in.Limit, defaultPage, maxPage)
	if err != nil {
		return out, err
	}
	matching, err := labels.Parse(selector)
	if err != nil {
		return out, err
	}
	for {
		list := P(new(L))
		err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: matching},
			client.Limit(limit), client.Continue(out.NextCursor))
		if in.Cursor != "" && (apierrors.IsBadRequest(err) || apierrors.IsResourceExpired(err)) {
			return out, errors.New("the cursor is not valid, or has expired: start again without one")
		} else if err != nil {
			return out, err
		}
		out.Items, out.NextCursor = append(out.Items, show(list)...), list.GetContinue()
		if len(out.Items) > 0 || out.NextCursor == "" {
			return out, nil
		}
	}
}
